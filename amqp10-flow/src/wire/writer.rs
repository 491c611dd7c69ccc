//! Writes AMQP's types in their shortest encodings.
//!
//! A list starts with its size, so its fields are gone through twice: first into a sink with no
//! room, which only measures them, and then for good. Both passes are the same code, so they cannot
//! disagree, and firmware holds it once.

use core::mem;

use super::code;

/// Where bytes go. The default has no room, and drops them.
pub(super) trait Sink: Default {
    fn put(&mut self, bytes: &[u8]);
}

impl Sink for &mut [u8] {
    #[cfg_attr(not(target_os = "none"), inline)]
    fn put(&mut self, bytes: &[u8]) {
        if let Some((head, rest)) = mem::take(self).split_at_mut_checked(bytes.len()) {
            // At opt-level "z" `copy_from_slice` stays a call, and firmware would link its panic.
            if cfg!(target_os = "none") {
                head.iter_mut()
                    .zip(bytes)
                    .for_each(|(to, from)| *to = *from);
            } else {
                head.copy_from_slice(bytes);
            }
            *self = rest;
        }
    }
}

/// A value that a field can hold.
pub(super) trait Value {
    fn write(self, out: &mut List<impl Sink>);
}

impl Value for bool {
    #[cfg_attr(not(target_os = "none"), inline)]
    fn write(self, out: &mut List<impl Sink>) {
        out.number(if self { code::TRUE } else { code::FALSE }, 0, 0);
    }
}

impl Value for u8 {
    #[inline]
    fn write(self, out: &mut List<impl Sink>) {
        out.number(code::UBYTE, self.into(), 1);
    }
}

impl Value for u16 {
    #[inline]
    fn write(self, out: &mut List<impl Sink>) {
        out.number(code::USHORT, self.into(), 2);
    }
}

impl Value for u32 {
    #[cfg_attr(not(target_os = "none"), inline)]
    fn write(self, out: &mut List<impl Sink>) {
        match self {
            0 => out.number(code::UINT0, self, 0),
            1..=0xff => out.number(code::UINT8, self, 1),
            _ => out.number(code::UINT32, self, 4),
        }
    }
}

impl Value for u64 {
    fn write(self, out: &mut List<impl Sink>) {
        match u8::try_from(self) {
            Ok(0) => out.number(code::ULONG0, 0, 0),
            Ok(small) => out.number(code::ULONG8, small.into(), 1),
            Err(_) => {
                out.number(code::ULONG64, 0, 0);
                out.put(&self.to_be_bytes());
            }
        }
    }
}

/// Bytes that are an encoding already.
impl Value for &[u8] {
    #[cfg_attr(not(target_os = "none"), inline)]
    fn write(self, out: &mut List<impl Sink>) {
        out.put(self);
    }
}

/// A binary, a string or a symbol: the narrow constructor, and the contents.
pub(super) struct Variable<'a>(pub(super) u8, pub(super) &'a [u8]);

impl Value for Variable<'_> {
    #[cfg_attr(not(target_os = "none"), inline)]
    fn write(self, out: &mut List<impl Sink>) {
        let Self(constructor, contents) = self;
        match wide(contents.len()) {
            len @ ..=0xff => out.number(constructor, len, 1),
            len => out.number(constructor | code::WIDE, len, 4),
        }
        out.put(contents);
    }
}

/// A four-byte size. One that does not fit is only ever measured, since its frame is refused.
#[inline]
fn wide(size: usize) -> u32 {
    u32::try_from(size).unwrap_or(u32::MAX)
}

/// The positional fields of a described list.
pub(super) trait Composite<S: Sink> {
    fn fields(&self, list: &mut List<S>);
}

/// How much of a list there is.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    bytes: usize,
    fields: u8,
}

impl Extent {
    /// That of `composite`, without the nulls at its end (section 1.4).
    #[cfg_attr(not(target_os = "none"), inline)]
    pub(super) fn of<S: Sink>(composite: &(impl Composite<S> + ?Sized)) -> Self {
        let mut list = List::new(S::default());
        composite.fields(&mut list);
        list.taken
    }

    /// The length of the whole described list.
    #[inline]
    pub(super) const fn len(self) -> usize {
        self.bytes.saturating_add(match self.bytes {
            0 => 4,
            1..0xff => 6,
            _ => 12,
        })
    }
}

/// Takes a composite's fields in order.
pub(super) struct List<S> {
    out: S,
    /// Nulls from this field on are left off.
    count: u8,
    /// How many fields have been given, null or not.
    position: u8,
    /// The fields up to the latest that is not null.
    taken: Extent,
}

impl<S: Sink> List<S> {
    #[inline]
    pub(super) fn new(out: S) -> Self {
        Self {
            out,
            count: 0,
            position: 0,
            taken: Extent::default(),
        }
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn field(&mut self, value: impl Value) {
        self.optional(Some(value));
    }

    /// A boolean whose default is false.
    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn flag(&mut self, value: bool) {
        self.optional(value.then_some(true));
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn optional(&mut self, value: Option<impl Value>) {
        match value {
            Some(value) => {
                self.enter();
                value.write(self);
            }
            None => self.null(),
        }
    }

    /// Starts a field that has a value, which makes the nulls before it count.
    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    fn enter(&mut self) {
        let nulls = self.position.wrapping_sub(self.taken.fields);
        self.position = self.position.wrapping_add(1);
        self.taken.fields = self.position;
        self.taken.bytes = self.taken.bytes.saturating_add(nulls.into());
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    fn null(&mut self) {
        self.position = self.position.wrapping_add(1);
        if self.position < self.count {
            self.out.put(&[code::NULL]);
        }
    }

    /// A composite within a field.
    #[inline]
    pub(super) fn nest(&mut self, descriptor: u8, composite: &dyn Composite<S>) {
        let (out, len) = nested(descriptor, composite, mem::take(&mut self.out));
        (self.out, self.taken.bytes) = (out, self.taken.bytes.saturating_add(len));
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn put(&mut self, bytes: &[u8]) {
        self.taken.bytes = self.taken.bytes.saturating_add(bytes.len());
        self.out.put(bytes);
    }

    /// A constructor, and the last `width` bytes of `value`.
    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    fn number(&mut self, constructor: u8, value: u32, width: u8) {
        let [a, b, c, d] = value.rotate_right(u32::from(width) << 3).to_be_bytes();
        let bytes = [constructor, a, b, c, d];
        self.put(bytes.get(..=width.into()).unwrap_or(&bytes));
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    pub(super) fn header(&mut self, descriptor: u8, Extent { bytes, fields }: Extent) {
        self.put(&[code::DESCRIBED, code::ULONG8, descriptor]);
        // The size covers the count too (section 1.2).
        match u8::try_from(bytes.saturating_add(1)) {
            Ok(1) => self.number(code::LIST0, 0, 0),
            Ok(size) => self.put(&[code::LIST8, size, fields]),
            Err(_) => {
                self.number(code::LIST32, wide(bytes.saturating_add(4)), 4);
                self.put(&[0, 0, 0, fields]);
            }
        }
    }

    /// Writes the `composite` that has this `extent`.
    #[inline]
    pub(super) fn write(
        &mut self,
        descriptor: u8,
        composite: &(impl Composite<S> + ?Sized),
        extent: Extent,
    ) {
        self.header(descriptor, extent);
        self.count = extent.fields;
        composite.fields(self);
    }
}

/// It takes the sink by value, so that the outer list needs no address and can stay in registers.
#[cold]
fn nested<S: Sink>(descriptor: u8, composite: &dyn Composite<S>, out: S) -> (S, usize) {
    let mut list = List::new(out);
    list.write(descriptor, composite, Extent::of(composite));
    (list.out, list.taken.bytes)
}
