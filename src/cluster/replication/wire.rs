//! Values as bytes, for disks and peers.

use rkyv::api::high::{HighDeserializer, HighSerializer, HighValidator};
use rkyv::bytecheck::CheckBytes;
use rkyv::rancor;
use rkyv::ser::allocator::ArenaHandle;
use rkyv::util::AlignedVec;

#[derive(Debug, thiserror::Error)]
#[error("the bytes are not a valid {expected}")]
pub struct Malformed {
    expected: &'static str,
}

impl From<Malformed> for std::io::Error {
    fn from(malformed: Malformed) -> Self {
        Self::new(std::io::ErrorKind::InvalidData, malformed)
    }
}

pub fn encode<T>(value: &T) -> AlignedVec
where
    T: for<'a> rkyv::Serialize<HighSerializer<AlignedVec, ArenaHandle<'a>, rancor::Error>>,
{
    rkyv::to_bytes(value).expect("messages are bounded far below rkyv's 2 GiB")
}

/// Validates as it reads, so any bytes are safe to pass.
pub fn decode<T>(bytes: &[u8]) -> Result<T, Malformed>
where
    T: rkyv::Archive,
    T::Archived: for<'a> CheckBytes<HighValidator<'a, rancor::Error>>
        + rkyv::Deserialize<T, HighDeserializer<rancor::Error>>,
{
    let decoded = if bytes.as_ptr().addr().is_multiple_of(AlignedVec::<16>::ALIGNMENT) {
        rkyv::from_bytes(bytes)
    } else {
        let mut aligned = AlignedVec::<16>::with_capacity(bytes.len());
        aligned.extend_from_slice(bytes);
        rkyv::from_bytes(&aligned)
    };
    decoded.map_err(|_: rancor::Error| Malformed { expected: std::any::type_name::<T>() })
}
