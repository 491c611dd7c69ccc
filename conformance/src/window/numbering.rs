//! Turns a delivery's number on the wire into an id that never repeats, and back, with no table.
//!
//! Both AMQPs number deliveries upwards, wrapping after `MAX` and starting afresh on each
//! connection. The ids rise by the same steps and do neither. So a delivery's number lies as far
//! behind the newest number as its id lies behind the newest id.

use super::traits::DeliveryId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Numbering<const MAX: u64> {
    /// The ids below this are from earlier connections.
    first_id: u64,
    /// The newest delivery's number and id.
    newest: Option<(u64, u64)>,
}

impl<const MAX: u64> Numbering<MAX> {
    pub const NEW: Self = Self {
        first_id: 0,
        newest: None,
    };

    /// The id of a new delivery.
    pub fn id(&mut self, number: u64) -> DeliveryId {
        let id = self.newest.map_or(self.first_id, |(newest, id)| {
            let skipped = number.wrapping_sub(newest).wrapping_sub(1) & MAX;
            id.wrapping_add(skipped).wrapping_add(1)
        });
        self.newest = Some((number, id));
        DeliveryId(id)
    }

    /// `None` for an id whose number may since have gone to another delivery.
    pub fn number(&self, id: DeliveryId) -> Option<u64> {
        let (number, newest) = self.newest.filter(|_| id.0 >= self.first_id)?;
        let behind = newest.checked_sub(id.0).filter(|behind| *behind <= MAX)?;
        Some(number.wrapping_sub(behind) & MAX)
    }

    /// The same ids, carried on to a new connection.
    pub fn reconnected(self) -> Self {
        let first_id = self
            .newest
            .map_or(self.first_id, |(_, id)| id.wrapping_add(1));
        Self {
            first_id,
            newest: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_outlast_a_wrap_a_repeated_number_and_a_connection() {
        let mut numbering = Numbering::<255>::NEW;
        assert_eq!(
            [254, 255, 2].map(|number| numbering.id(number).0),
            [0, 1, 4]
        );
        let numbers = [0, 4, 5].map(|id| numbering.number(DeliveryId(id)));
        assert_eq!(numbers, [Some(254), Some(2), None]);
        assert_eq!(
            (numbering.id(2).0, numbering.number(DeliveryId(4))),
            (260, None)
        );
        numbering = numbering.reconnected();
        assert_eq!(
            (numbering.id(2).0, numbering.number(DeliveryId(260))),
            (261, None)
        );
    }
}
