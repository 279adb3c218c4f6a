//! Guards the one thing in a redb file that no checksum covers: the bit that says which of the last
//! two commits counts. The layout is that of redb's `docs/design.md`.

use redb::StorageBackend;
use xxhash_rust::xxh3::xxh3_128;

pub(super) const HEADER_BYTES: usize = FIRST_SLOT_AT + 2 * SLOT_BYTES;
pub(super) const FLAGS_AT: usize = 9;
const PRIMARY_FLAG: u8 = 1;
const TWO_PHASE_FLAG: u8 = 4;
const FIRST_SLOT_AT: usize = 64;
const SLOT_BYTES: usize = 128;

/// If the other commit is the newer, either a crash came between its two phases or the bit has
/// flipped. Without the two-phase flag, redb takes the newer commit provided that it is whole.
pub(super) fn prefer_newer_commit(file: &impl StorageBackend) -> Result<(), redb::Error> {
    let mut header = [0; HEADER_BYTES];
    if file.len()? < HEADER_BYTES as u64 {
        return Err(std::io::Error::other("it has been emptied or cut short").into());
    }
    file.read(0, &mut header)?;
    let (flags, slots) = (header[FLAGS_AT], header[FIRST_SLOT_AT..].as_chunks().0);
    let primary = usize::from(flags & PRIMARY_FLAG);
    let ids = transaction_id(&slots[primary]).zip(transaction_id(&slots[1 - primary]));
    if ids.is_some_and(|(primary, other)| other > primary) {
        file.write(FLAGS_AT as u64, &[flags & !TWO_PHASE_FLAG])?;
    }
    Ok(())
}

/// Nothing if the slot is damaged.
fn transaction_id(slot: &[u8; SLOT_BYTES]) -> Option<u64> {
    let (fields, checksum) = slot.split_last_chunk()?;
    let is_sound = xxh3_128(fields) == u128::from_le_bytes(*checksum);
    is_sound.then_some(u64::from_le_bytes(*fields.last_chunk()?))
}
