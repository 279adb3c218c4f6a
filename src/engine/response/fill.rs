//! `copy` and `lookup`: the behaviors that fill a token from the request.

use std::borrow::Cow;
use std::sync::Arc;

use memchr::memmem::Finder;

use super::behaviors::Field;
use super::filler::Scene;
use super::selector::Selector;
use super::table::{Row, TableSource};
use crate::model::json::as_number;
use crate::model::{Dialect, Problem};
use crate::select::Hits;

pub(super) struct Fill {
    token: String,
    finder: Box<Finder<'static>>,
    selector: Selector,
    /// The result that is a `lookup`'s key, if one was named.
    index: Option<usize>,
    /// Where no result is named, a regex's first group is meant.
    prefers_group: bool,
    table: Option<Arc<TableSource>>,
}

/// What a fill found for one request.
pub(super) enum Found<'a> {
    Results(Hits<'a>),
    Row(Option<Row<'a>>),
}

impl Fill {
    pub(super) fn copy(written: &Field<'_>, dialect: Dialect) -> Result<Self, Problem> {
        written.required("from")?;
        let token = token_of(written)?;
        Ok(Self::new(token, Selector::compile(written)?, dialect))
    }

    pub(super) fn lookup(written: &Field<'_>, dialect: Dialect) -> Result<Self, Problem> {
        let key = written.object("key")?;
        let selector = Selector::compile(&key)?;
        let table = Some(Arc::new(table_source(&written.object("fromDataSource")?)?));
        let fill = Self::new(token_of(written)?, selector, dialect);
        let index = key.optional("index").map(|index| {
            let number = as_number(index.value).filter(|it| *it >= 0.0 && it.fract() == 0.0);
            let refuse = || index.refuse("must be an integer greater than or equal to 0");
            number.map(|number| number as usize).ok_or_else(refuse)
        });
        Ok(Self { table, index: index.transpose()?, ..fill })
    }

    fn new(token: &str, selector: Selector, dialect: Dialect) -> Self {
        let prefers_group = dialect.first_group && selector.is_regex();
        let finder = Box::new(Finder::new(token).into_owned());
        Self { token: token.to_owned(), finder, selector, index: None, prefers_group, table: None }
    }

    pub(super) fn token(&self) -> &str {
        &self.token
    }

    pub(super) fn find(&self, text: &str) -> Option<usize> {
        self.finder.find(text.as_bytes())
    }

    pub(super) fn table(&self) -> Option<&Arc<TableSource>> {
        self.table.as_ref()
    }

    pub(super) fn is_lookup(&self) -> bool {
        self.table.is_some()
    }

    /// The position of the result that is meant where none is named.
    pub(super) fn bare_index(&self, results: &[Cow<'_, str>]) -> usize {
        usize::from(self.prefers_group && results.len() > 1)
    }

    pub(super) fn cuts_raw_body(&self) -> bool {
        self.selector.cuts_raw_body()
    }

    pub(super) fn select<'a>(&'a self, scene: Scene<'a, '_>) -> Result<Found<'a>, Problem> {
        let results = self.selector.select(scene.probe)?;
        let Some(source) = &self.table else { return Ok(Found::Results(results)) };
        let key = results.get(self.index.unwrap_or(self.bare_index(&results)));
        Ok(Found::Row(key.and_then(|key| scene.tables.table(source)?.row(key))))
    }
}

impl Found<'_> {
    pub(super) fn results(&self) -> &[Cow<'_, str>] {
        match self {
            Self::Results(results) => results,
            Self::Row(_) => &[],
        }
    }

    pub(super) fn cell(&self, column: &str) -> Option<&str> {
        match self {
            Self::Row(row) => row.as_ref()?.cell(column),
            Self::Results(_) => None,
        }
    }
}

fn token_of<'a>(written: &Field<'a>) -> Result<&'a str, Problem> {
    let into = written.required("into")?;
    let token = into.text("the token to replace in response fields")?;
    if token.is_empty() { Err(into.refuse("must not be empty")) } else { Ok(token) }
}

fn table_source(written: &Field<'_>) -> Result<TableSource, Problem> {
    if written.value.as_object().is_none_or(|members| members.len() != 1) {
        return Err(written.refuse("must have exactly one key"));
    } else if written.value.get("csv").is_none() {
        return Err(written.refuse("must be one of [csv]"));
    }
    let csv = written.object("csv")?;
    let path = csv.required("path")?.text("the path to the CSV file")?;
    let key_column = csv.required("keyColumn")?;
    let key_column = key_column.text("the column header to select against the \"key\" field")?;
    let delimiter = csv.optional("delimiter").map(|delimiter| {
        match delimiter.text("the delimiter separator values")?.as_bytes() {
            [] => Ok(None),
            &[byte] => Ok(Some(byte)),
            _ => Err(delimiter.refuse("must be a single ASCII character")),
        }
    });
    let delimiter = delimiter.transpose()?.flatten();
    Ok(TableSource { path: path.into(), key_column: key_column.to_owned(), delimiter })
}
