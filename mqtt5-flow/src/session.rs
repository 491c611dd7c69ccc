//! What outlives a connection, and its stored form.
//!
//! The layout is in `MANUAL.md`. Every later release must read version 1, so a change needs a
//! new version number and a reader for both.

use crate::{
    PacketId, Storage,
    table::{PushError, State, Table},
};

/// Whether a connection continues an earlier session, as Session Present in CONNACK says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Session {
    /// It does not: whatever earlier connections left unfinished is discarded (MQTT-3.2.2-5).
    New,
    /// It does: their exchanges go on (MQTT-4.4.0-1).
    Resumed,
}

/// Why session state was not exported or imported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub enum SessionError {
    /// The buffer to export into is too small. It is as it was.
    #[error("the session state needs a buffer of {needed} bytes")]
    BufferTooSmall {
        /// The size of the state.
        needed: usize,
    },
    /// The data is the other role's, or is not session state at all.
    #[error("the data is not the session state of this role")]
    WrongMagic,
    /// The data is in a format from a later release.
    #[error("the session state has version {0}, and this release reads version 1")]
    UnknownVersion(u8),
    /// The data is cut short, or goes on after its last entry.
    #[error("the session state should have {expected} bytes and has {found}")]
    WrongLength {
        /// What the header calls for, or the size of the header if that is cut short.
        expected: usize,
        /// The length of the data.
        found: usize,
    },
    /// The field at this offset is out of range.
    #[error("the session state has an illegal value at byte {0}")]
    IllegalValue(usize),
    /// Two entries have this identifier.
    #[error("the session state has packet identifier {0} twice")]
    RepeatedId(PacketId),
    /// The storage cannot hold this many entries.
    #[error("the session state has {0} entries, more than the storage holds")]
    StorageFull(u16),
}

const VERSION: u8 = 1;
/// Where the header has its role's counter.
pub(crate) const COUNTER_OFFSET: usize = 5;
const HEADER_LEN: usize = 11;
const ENTRY_LEN: usize = 3;

/// The state of an exchange, as far as it is stored.
pub(crate) trait Stored: State {
    const MAGIC: [u8; 4];

    /// The stored step, or `None` if the exchange does not outlive the process.
    fn to_step(self) -> Option<u8>;

    fn from_step(step: u8) -> Option<Self>;
}

fn entries<T: Stored, S: Storage>(table: &Table<T, S>) -> impl Iterator<Item = [u8; ENTRY_LEN]> {
    table.iter().filter_map(|entry| {
        let [high, low] = entry.id.to_wire().to_be_bytes();
        Some([high, low, entry.state.to_step()?])
    })
}

fn count<T: Stored, S: Storage>(table: &Table<T, S>) -> u16 {
    entries(table).fold(0, |count, _| count.saturating_add(1))
}

const fn size(entries: usize) -> usize {
    entries.saturating_mul(ENTRY_LEN).saturating_add(HEADER_LEN)
}

pub(crate) fn exported_len<T: Stored, S: Storage>(table: &Table<T, S>) -> usize {
    size(count(table).into())
}

pub(crate) fn export<T: Stored, S: Storage>(
    table: &Table<T, S>,
    counter: u32,
    out: &mut [u8],
) -> Result<usize, SessionError> {
    let count = count(table);
    let needed = size(count.into());
    if needed > out.len() {
        return Err(SessionError::BufferTooSmall { needed });
    }
    let header = T::MAGIC
        .into_iter()
        .chain([VERSION])
        .chain(counter.to_be_bytes())
        .chain(count.to_be_bytes());
    out.iter_mut()
        .zip(header.chain(entries(table).flatten()))
        .for_each(|(place, byte)| *place = byte);
    Ok(needed)
}

/// Fills an empty table, and gives the counter.
pub(crate) fn import<T: Stored, S: Storage>(
    table: &mut Table<T, S>,
    data: &[u8],
) -> Result<u32, SessionError> {
    let wrong_length = |expected| SessionError::WrongLength {
        expected,
        found: data.len(),
    };
    let (magic, rest) = data.split_first_chunk().ok_or(wrong_length(HEADER_LEN))?;
    if *magic != T::MAGIC {
        return Err(SessionError::WrongMagic);
    }
    let (&version, rest) = rest.split_first().ok_or(wrong_length(HEADER_LEN))?;
    if version != VERSION {
        return Err(SessionError::UnknownVersion(version));
    }
    let (counter, rest) = rest.split_first_chunk().ok_or(wrong_length(HEADER_LEN))?;
    let (count, mut rest) = rest.split_first_chunk().ok_or(wrong_length(HEADER_LEN))?;
    let count = u16::from_be_bytes(*count);
    if data.len() != size(count.into()) {
        return Err(wrong_length(size(count.into())));
    }
    while let Some((&[high, low, step], others)) = rest.split_first_chunk() {
        let offset = data.len().saturating_sub(rest.len());
        let id = PacketId::from_wire(u16::from_be_bytes([high, low]))
            .ok_or(SessionError::IllegalValue(offset))?;
        let state =
            T::from_step(step).ok_or(SessionError::IllegalValue(offset.saturating_add(2)))?;
        table.push(id, state).map_err(|error| match error {
            PushError::InUse(_) => SessionError::RepeatedId(id),
            PushError::Full => SessionError::StorageFull(count),
        })?;
        rest = others;
    }
    Ok(u32::from_be_bytes(*counter))
}
