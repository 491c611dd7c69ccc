//! Frames whose numbers are random, but close enough together to meet.

use amqp10_flow::{
    Attach, Condition, Detach, Disposition, Flow, Handle, LinkCredit, Outcome, Performative as P,
    Serial, Transfer,
};
use arbitrary::{Result, Unstructured};

/// A number near 0, 2^31 or 2^32, where counters can meet.
pub fn number(u: &mut Unstructured) -> Result<u32> {
    let base: u32 = *u.choose(&[0, 0, 0, 0, 0, 0, (1 << 31) - 2, u32::MAX - 3])?;
    Ok(base + u.int_in_range(0..=3)?)
}

fn mostly<T>(u: &mut Unstructured, make: fn(u32) -> T) -> Result<Option<T>> {
    let value = make(number(u)?);
    Ok(u.ratio(7, 8)?.then_some(value))
}

pub fn frame(u: &mut Unstructured) -> Result<P<'static>> {
    let handle = Handle(u.ratio(1, 16)?.into());
    let serial = Serial::new(number(u)?);
    Ok(match u.int_in_range(0..=11)? {
        0 | 1 => P::Attach(Attach {
            role: u.arbitrary()?,
            initial_delivery_count: mostly(u, Serial::new)?,
            ..Attach::receiver("", handle)
        }),
        2 => P::Detach(Detach {
            handle,
            closed: u.arbitrary()?,
            error: u.ratio(1, 4)?.then(|| Condition::IllegalState.into()),
        }),
        3 | 4 => P::Disposition(Disposition {
            last: mostly(u, Serial::new)?,
            ..Disposition::settle(u.arbitrary()?, serial, Outcome::Accepted)
        }),
        5..=7 => P::Flow(Flow {
            next_incoming_id: mostly(u, Serial::new)?,
            incoming_window: number(u)?,
            next_outgoing_id: serial,
            handle: u.ratio(7, 8)?.then_some(handle),
            delivery_count: mostly(u, Serial::new)?,
            link_credit: mostly(u, LinkCredit::from_wire)?,
            drain: u.arbitrary()?,
            echo: u.arbitrary()?,
            ..Flow::default()
        }),
        _ => P::Transfer(Transfer {
            delivery_id: u.ratio(2, 3)?.then_some(serial),
            settled: u.arbitrary()?,
            more: u.arbitrary()?,
            aborted: u.ratio(1, 8)?,
            ..Transfer::new(handle, serial, b"")
        }),
    })
}
