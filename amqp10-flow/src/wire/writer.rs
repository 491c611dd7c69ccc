//! Writes AMQP's types in their shortest encodings.
//!
//! The same code measures and writes, through different sinks, so the two cannot disagree.

use super::code;

/// Where bytes go. The frame is measured first, so there is always room.
pub(super) trait Sink {
    fn put(&mut self, bytes: &[u8]);
}

/// Counts bytes.
pub(super) struct Measure(pub(super) usize);

impl Sink for Measure {
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn put(&mut self, bytes: &[u8]) {
        self.0 = self.0.saturating_add(bytes.len());
    }
}

impl Sink for &mut [u8] {
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn put(&mut self, bytes: &[u8]) {
        if let Some((head, rest)) = core::mem::take(self).split_at_mut_checked(bytes.len()) {
            head.copy_from_slice(bytes);
            *self = rest;
        }
    }
}

/// A value that a field can hold.
pub(super) trait Value {
    fn write(&self, out: &mut impl Sink);
}

impl Value for bool {
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn write(&self, out: &mut impl Sink) {
        out.put(&[if *self { code::TRUE } else { code::FALSE }]);
    }
}

impl Value for u8 {
    #[inline]
    fn write(&self, out: &mut impl Sink) {
        out.put(&[code::UBYTE, *self]);
    }
}

impl Value for u16 {
    fn write(&self, out: &mut impl Sink) {
        out.put(&[code::USHORT]);
        out.put(&self.to_be_bytes());
    }
}

impl Value for u32 {
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn write(&self, out: &mut impl Sink) {
        let [a, b, c, d] = self.to_be_bytes();
        match u8::try_from(*self) {
            Ok(0) => out.put(&[code::UINT0]),
            Ok(small) => out.put(&[code::UINT8, small]),
            Err(_) => out.put(&[code::UINT32, a, b, c, d]),
        }
    }
}

impl Value for u64 {
    fn write(&self, out: &mut impl Sink) {
        match u8::try_from(*self) {
            Ok(0) => out.put(&[code::ULONG0]),
            Ok(small) => out.put(&[code::ULONG8, small]),
            Err(_) => {
                out.put(&[code::ULONG64]);
                out.put(&self.to_be_bytes());
            }
        }
    }
}

/// Bytes that are an encoding already.
impl Value for &[u8] {
    #[inline]
    fn write(&self, out: &mut impl Sink) {
        out.put(self);
    }
}

/// A binary, a string or a symbol: the narrow constructor, and the contents.
pub(super) struct Variable<'a>(pub(super) u8, pub(super) &'a [u8]);

impl Value for Variable<'_> {
    #[inline]
    fn write(&self, out: &mut impl Sink) {
        let Self(constructor, contents) = *self;
        if let Ok(len) = u8::try_from(contents.len()) {
            out.put(&[constructor, len]);
        } else {
            out.put(&[constructor | code::WIDE]);
            out.put(&wide(contents.len()));
        }
        out.put(contents);
    }
}

/// A four-byte size. One that does not fit is only ever measured, since its frame is refused.
#[inline]
pub(super) fn wide(size: usize) -> [u8; 4] {
    u32::try_from(size).unwrap_or(u32::MAX).to_be_bytes()
}

/// A described list of positional fields.
pub(super) trait Composite {
    fn descriptor(&self) -> u8;

    fn fields(&self, list: &mut List<'_, impl Sink>);
}

/// Takes a composite's fields in order, and leaves off the nulls at the end (section 1.4).
pub(super) struct List<'s, S> {
    out: &'s mut S,
    /// The fields written so far.
    count: u8,
    /// The fields taken so far. Those beyond `count` are nulls that a value has yet to follow.
    taken: u8,
}

impl<'s, S: Sink> List<'s, S> {
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn new(out: &'s mut S) -> Self {
        Self {
            out,
            count: 0,
            taken: 0,
        }
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn field(&mut self, value: impl Value) {
        for _ in self.count..self.taken {
            self.out.put(&[code::NULL]);
        }
        value.write(self.out);
        self.taken = self.taken.wrapping_add(1);
        self.count = self.taken;
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn optional(&mut self, value: Option<impl Value>) {
        match value {
            Some(value) => self.field(value),
            None => self.taken = self.taken.wrapping_add(1),
        }
    }

    /// A boolean whose default is false.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn flag(&mut self, value: bool) {
        self.optional(value.then_some(true));
    }
}

/// A composite whose fields have been measured, as its list's header needs.
pub(super) struct Measured<'c, C> {
    composite: &'c C,
    fields_len: usize,
    count: u8,
}

impl<'c, C: Composite> Measured<'c, C> {
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn new(composite: &'c C) -> Self {
        let mut measure = Measure(0);
        let mut list = List::new(&mut measure);
        composite.fields(&mut list);
        let count = list.count;
        Self {
            composite,
            fields_len: measure.0,
            count,
        }
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn len(&self) -> usize {
        let mut measure = Measure(self.fields_len);
        self.write_header(&mut measure);
        measure.0
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn write_header(&self, out: &mut impl Sink) {
        out.put(&[code::DESCRIBED, code::ULONG8, self.composite.descriptor()]);
        // The size covers the count too (section 1.2).
        match u8::try_from(self.fields_len.saturating_add(1)) {
            Ok(1) => out.put(&[code::LIST0]),
            Ok(size) => out.put(&[code::LIST8, size, self.count]),
            Err(_) => {
                out.put(&[code::LIST32]);
                out.put(&wide(self.fields_len.saturating_add(4)));
                out.put(&[0, 0, 0, self.count]);
            }
        }
    }
}

impl<C: Composite> Value for Measured<'_, C> {
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn write(&self, out: &mut impl Sink) {
        self.write_header(out);
        self.composite.fields(&mut List::new(out));
    }
}
