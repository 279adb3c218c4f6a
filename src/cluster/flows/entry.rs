//! One key of a flow, in the byte form that memory, peers and the disk share.

/// The `expires_at` of a key that lives for good.
pub(super) const NEVER: u64 = u64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Entry<'a> {
    pub key: &'a [u8],
    /// JSON text. In a change, empty means that the key was removed.
    pub value: &'a [u8],
    /// Milliseconds since the Unix epoch.
    pub expires_at: u64,
    /// Kept off the disk.
    pub volatile: bool,
}

impl<'a> Entry<'a> {
    pub fn removal(key: &'a [u8], volatile: bool) -> Self {
        Self { key, value: &[], expires_at: NEVER, volatile }
    }

    pub fn encoded_len(&self) -> usize {
        2 * size_of::<u32>() + self.key.len() + self.value.len() + size_of::<u64>() + 1
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        write_field(out, self.key);
        write_field(out, self.value);
        out.extend_from_slice(&self.expires_at.to_le_bytes());
        out.push(self.volatile.into());
    }

    pub fn read(bytes: &mut &'a [u8]) -> Option<Self> {
        let (key, value) = (read_field(bytes)?, read_field(bytes)?);
        let (expires_at, rest) = bytes.split_first_chunk()?;
        let (volatile, rest) = rest.split_first()?;
        *bytes = rest;
        Some(Self {
            key,
            value,
            expires_at: u64::from_le_bytes(*expires_at),
            volatile: *volatile != 0,
        })
    }
}

pub(super) fn write_field(out: &mut Vec<u8>, field: &[u8]) {
    out.extend_from_slice(&(field.len() as u32).to_le_bytes());
    out.extend_from_slice(field);
}

pub(super) fn read_field<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (field, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    *bytes = rest;
    Some(field)
}

/// A change gives a key's new value outright, so applying a run of changes twice is harmless.
pub(super) fn write_change(out: &mut Vec<u8>, flow: &[u8], entry: &Entry) {
    write_field(out, flow);
    entry.write(out);
}

pub(super) fn read_changes(mut bytes: &[u8]) -> impl Iterator<Item = (&[u8], Entry<'_>)> {
    std::iter::from_fn(move || Some((read_field(&mut bytes)?, Entry::read(&mut bytes)?)))
}
