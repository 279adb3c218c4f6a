//! The CSV file of a `lookup`, indexed by its key column.

use std::hash::BuildHasher;
use std::path::PathBuf;

use csv::StringRecord;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::limits::MAX_TITLE_ROWS;

/// A file and the way to read it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableSource {
    pub path: PathBuf,
    pub key_column: String,
    /// If absent, whichever separator gives the header the key column.
    pub delimiter: Option<u8>,
}

#[derive(Default)]
pub struct Table {
    columns: Vec<String>,
    key_column: usize,
    /// The text of every cell, row after row.
    cells: String,
    /// Where each cell starts in `cells`, and then where the last one ends.
    bounds: Vec<u32>,
    /// For the first row with each key, the index of its first cell.
    rows: HashTable<u32>,
    hasher: RandomState,
}

#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    table: &'a Table,
    first_cell: usize,
}

/// Why a file gives no table.
#[derive(Debug, PartialEq)]
pub enum TableFault {
    /// Mountebank takes this for a lookup that finds nothing.
    NoKeyColumn,
    /// Any answer would be a guess.
    Unreadable(String),
}

impl Table {
    pub fn parse(bytes: &[u8], source: &TableSource) -> Result<Self, TableFault> {
        let (text, _, has_bad_bytes) = encoding_rs::UTF_8.decode(bytes);
        if has_bad_bytes {
            let line = text.split('\n').take_while(|line| !line.contains('\u{fffd}')).count() + 1;
            return Err(TableFault::Unreadable(format!("line {line} is not UTF-8; save it so")));
        }
        let (mut reader, header, key_column) = find_header(&text, source)?;
        let is_padded = header.iter().any(|name| name != name.trim());
        let mut table = Self {
            columns: header.iter().map(|name| name.trim().to_owned()).collect(),
            key_column,
            cells: String::with_capacity(text.len()),
            bounds: vec![0],
            ..Self::default()
        };
        let mut record = StringRecord::new();
        while reader.read_record(&mut record).map_err(|error| unreadable(&error))? {
            let start = record.position().map_or(0, csv::Position::byte) as usize;
            let line = || line_at(text.as_bytes(), start);
            // The reader takes the end of the file for a closing quote.
            let is_last = reader.position().byte() == text.len() as u64;
            let spans_lines = || record.iter().next_back().is_some_and(|it| it.contains('\n'));
            if is_last && spans_lines() && !text.trim_end().ends_with('"') {
                return Err(unreadable(&format_args!(
                    "line {} has a quote that is not closed",
                    line()
                )));
            }
            if record.iter().skip(header.len()).any(|cell| !cell.trim().is_empty()) {
                return Err(unreadable(&format_args!(
                    "line {} has {} cells and the header {}; put quotes round any cell that \
                     holds the separator",
                    line(),
                    record.len(),
                    header.len()
                )));
            }
            if is_padded {
                record.trim();
            }
            table.push(&record)?;
        }
        table.cells.shrink_to_fit();
        table.bounds.shrink_to_fit();
        Ok(table)
    }

    fn push(&mut self, record: &StringRecord) -> Result<(), TableFault> {
        if record.iter().all(|cell| cell.trim().is_empty()) {
            return Ok(());
        }
        let too_large = |_| unreadable(&"it has too many cells; split it");
        let Self { columns, key_column, cells, bounds, rows, hasher } = self;
        let key = record.get(*key_column).unwrap_or_default();
        let key_of = |first_cell: &u32| cell(cells, bounds, *first_cell as usize + *key_column);
        let rehash = |row: &u32| hasher.hash_one(key_of(row));
        let Entry::Vacant(entry) =
            rows.entry(hasher.hash_one(key), |row| key_of(row) == key, rehash)
        else {
            return Ok(());
        };
        entry.insert(u32::try_from(bounds.len() - 1).map_err(too_large)?);
        for column in 0..columns.len() {
            cells.push_str(record.get(column).unwrap_or_default());
            bounds.push(u32::try_from(cells.len()).map_err(too_large)?);
        }
        Ok(())
    }

    pub(super) fn row(&self, key: &str) -> Option<Row<'_>> {
        let has_key =
            |row: &u32| cell(&self.cells, &self.bounds, *row as usize + self.key_column) == key;
        let first_cell = *self.rows.find(self.hasher.hash_one(key), has_key)? as usize;
        Some(Row { table: self, first_cell })
    }
}

impl<'a> Row<'a> {
    pub(super) fn cell(self, column: &str) -> Option<&'a str> {
        let column = position_of(self.table.columns.iter().map(String::as_str), column)?;
        Some(cell(&self.table.cells, &self.table.bounds, self.first_cell + column))
    }
}

fn cell<'a>(cells: &'a str, bounds: &[u32], index: usize) -> &'a str {
    &cells[bounds[index] as usize..bounds[index + 1] as usize]
}

/// The reader places a record right after the one before it, ahead of any line breaks between them.
fn line_at(text: &[u8], record_start: usize) -> usize {
    let breaks = text[record_start..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
    memchr::memchr_iter(b'\n', &text[..record_start + breaks]).count() + 1
}

fn unreadable(cause: &dyn std::fmt::Display) -> TableFault {
    TableFault::Unreadable(cause.to_string())
}

/// The column of exactly this name, or else the one that differs only in case or padding.
fn position_of<'a>(mut names: impl Iterator<Item = &'a str> + Clone, name: &str) -> Option<usize> {
    let exact = names.clone().position(|column| column == name);
    exact.or_else(|| names.position(|column| column.trim().eq_ignore_ascii_case(name.trim())))
}

type Header<'a> = (csv::Reader<&'a [u8]>, StringRecord, usize);

/// The first row that names the key column, the column's position, and a reader of the rows below.
fn find_header<'a>(text: &'a str, source: &TableSource) -> Result<Header<'a>, TableFault> {
    let delimiters = source.delimiter.as_ref().map_or(&b",;\t|"[..], std::slice::from_ref);
    let header_with = |&delimiter: &u8| {
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(delimiter);
        let mut reader = builder.from_reader(text.as_bytes());
        let mut records = reader.records().map_while(Result::ok).take(MAX_TITLE_ROWS + 1);
        let (header, key_column) = records.find_map(|record| {
            let names: Vec<_> = record.iter().collect();
            let key_column = position_of(names.into_iter(), &source.key_column)?;
            Some((record, key_column))
        })?;
        Some((reader, header, key_column))
    };
    // The widest header wins, and of equals the first separator.
    let headers = delimiters.iter().rev().filter_map(header_with);
    headers.max_by_key(|(_, header, _)| header.len()).ok_or(TableFault::NoKeyColumn)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(bytes: impl AsRef<[u8]>) -> Result<Table, TableFault> {
        let source = TableSource { path: PathBuf::new(), key_column: "id".into(), delimiter: None };
        Table::parse(bytes.as_ref(), &source)
    }

    #[test]
    fn a_file_gives_the_same_cell_however_it_was_saved() {
        let utf16: Vec<u8> =
            "\u{feff}id\tname\r\n7\tZoë\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for file in [
            "id,name\n7,Zoë".as_bytes(),
            "\u{feff}id,name\r\n7,Zoë\r\n".as_bytes(),
            "id,name\r7,Zoë\r".as_bytes(),
            "name;id\n\n;\nZoë;7\n".as_bytes(),
            "sep=;\nid;name\n7;Zoë\n".as_bytes(),
            "Customers, March\n,\n\"ID\",\"Name\",\n\"7\",\"Zoë\",\n".as_bytes(),
            "id | name\n7 | Zoë\n".as_bytes(),
            &utf16,
        ] {
            let table = parse(file).unwrap();
            let name = table.row("7").and_then(|row| row.cell("name"));
            assert_eq!(name, Some("Zoë"), "{}", String::from_utf8_lossy(file));
            assert!(table.row("").is_none());
        }
    }

    #[test]
    fn the_first_row_with_the_exact_key_wins() {
        let table = parse("id,note\nA,upper\na,\"one, \"\"two\"\"\nthree\"\na,later\nb").unwrap();
        assert_eq!(table.row("a").unwrap().cell("note"), Some("one, \"two\"\nthree"));
        assert_eq!(table.row("b").unwrap().cell("note"), Some(""));
        assert_eq!(table.row("b").unwrap().cell("other"), None);
        assert!(table.row("B").is_none());
    }

    #[test]
    fn an_ambiguous_file_is_refused_with_its_line() {
        for file in [
            &b"id,name\n1,a\n2,Lee, Jo\n"[..],
            b"id,name\n1,a\n2,Zo\xeb\n",
            b"id,name\n1,a\n2,\"Jo\n3,b\n",
            b"id,name\r\n1,a\r\n2,Lee, Jo\r\n",
        ] {
            let Err(TableFault::Unreadable(cause)) = parse(file) else { panic!("{file:?}") };
            assert!(cause.starts_with("line 3 "), "{cause}");
        }
        assert_eq!(parse("key,name\n1,a\n").err(), Some(TableFault::NoKeyColumn));
    }
}
