//! Checks anyone's mapping by what it makes each side do.
//!
//! A value is put in its frame, encoded, decoded and given to that protocol's sender, which has a
//! backlog and gets no acknowledgements. What the source lets through is then compared with what
//! the target lets through. The [crate's documentation](crate) has a bridge's one-line test.
//!
//! A window of up to 64 is sent in full. Of a wider one a single delivery is sent, and the sender's
//! allowance stands for the rest.

mod answer;
mod carrier;
mod drive;
mod report;
mod row;

pub use answer::Answer;
pub use carrier::Carrier;
pub use report::Report;
pub use row::{Row, Verdict};

use crate::mapping::{System, Value};

/// Runs `mapping` on absent, every 16-bit number and the 32-bit boundaries, and judges each answer.
///
/// Numbers that `from` does not take are left out, except 0: a mapping must refuse an illegal 0.
///
/// `mapping` gets `None` for absent. It may return an integer, an `Option` (`None` leaves the
/// target's setting absent), a `Result` (`Err` refuses the value) or an [`Answer`].
pub fn sweep<A: Into<Answer>>(
    from: System,
    to: System,
    mut mapping: impl FnMut(Option<u32>) -> A,
) -> Report {
    let rows =
        values(from).map(|number| Row::judge(from, number.into(), to, mapping(number).into()));
    rows.collect()
}

/// Asserts that [`sweep`] finds no failing verdict and no warning.
///
/// To allow warnings, call [`Report::assert_no_failures`] on the sweep instead.
///
/// # Panics
///
/// With a sentence for each kind of fault, as a failed assertion does.
#[track_caller]
pub fn assert_mapping<A: Into<Answer>>(
    from: System,
    to: System,
    mapping: impl FnMut(Option<u32>) -> A,
) {
    let report = sweep(from, to, mapping);
    assert!(report.is_clean(), "{report}");
}

/// The values of a sweep.
///
/// The boundaries are the first 64 multiples of 2^16, the higher powers of two, and the last
/// multiple of 2^16 below 2^31 and 2^32, each with two neighbours on either side.
fn values(from: System) -> impl Iterator<Item = Option<u32>> {
    let multiples = (1..=64).chain((7..=16).map(|power| 1 << power));
    let boundaries = multiples.chain([0x7fff, 0xffff]).map(|n: i64| n << 16);
    let around = boundaries.flat_map(|boundary| (-2..=2).map(move |n| boundary.saturating_add(n)));
    let wide = around.filter_map(|n| u32::try_from(n).ok().filter(|n| *n > 0xffff));
    let numbers = (0..=0xffff)
        .chain(wide)
        .filter(move |number| *number == 0 || from.read(Value::Number((*number).into())).is_ok());
    core::iter::once(None).chain(numbers.map(Some))
}
