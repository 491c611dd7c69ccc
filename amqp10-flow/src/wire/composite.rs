//! Composite types: a descriptor, then a list of positional fields (section 1.4).

use nom::IResult;

use super::code;
use super::error::{DecodeError, DecodeErrorKind as Kind};
use super::fault::Fault;
use super::field::Field;
use super::primitive::{Parsed, any, before, byte, ulong, variable, width, wrong_type};

/// A descriptor, as its number. `None` is a type that this crate cannot know.
#[cfg_attr(not(target_os = "none"), inline)]
pub(super) fn descriptor(input: &[u8]) -> Parsed<'_, Option<u8>> {
    match input {
        [code::DESCRIBED, code::ULONG8, number, rest @ ..] => Ok((rest, Some(*number))),
        _ => long_descriptor(input),
    }
}

#[cold]
fn long_descriptor(input: &[u8]) -> Parsed<'_, Option<u8>> {
    let input = match byte(input)? {
        (rest, code::DESCRIBED) => rest,
        (_, other) => return wrong_type(other),
    };
    match input {
        [code::SYMBOL8 | code::SYMBOL32, ..] => {
            variable(code::SYMBOL8, input).map(|(rest, symbol)| (rest, code::of_symbol(symbol)))
        }
        _ => ulong(input).map(|(rest, number)| (rest, u8::try_from(number).ok())),
    }
}

/// A list, ready to be read field by field.
#[cfg_attr(not(target_os = "none"), inline)]
pub(super) fn list(input: &[u8]) -> Parsed<'_, List<'_>> {
    match input {
        [code::LIST0, rest @ ..] => Ok((rest, List::default())),
        _ => elements(code::LIST8, input),
    }
}

/// The elements of a list, a map or an array that has the constructor `narrow`, or its wide form.
#[cfg_attr(not(target_os = "none"), inline)]
pub(super) fn elements(narrow: u8, input: &[u8]) -> Parsed<'_, List<'_>> {
    let (_, constructor) = byte(input)?;
    let (rest, contents) = variable(narrow, input)?;
    let (input, count) = width(constructor)(contents)?;
    Ok((rest, List { input, count }))
}

/// The fields of a list, or those that are still to be read.
#[derive(Clone, Copy, Default)]
pub(super) struct List<'a> {
    pub(super) input: &'a [u8],
    /// The list's count less the fields read. The size bounds the reading, so this is compared
    /// only once, at the end.
    pub(super) count: u32,
}

impl<'a> List<'a> {
    /// The value that `read` makes of the fields, or the first fault in the composite.
    /// `wrap` puts the value in its final form, which saves moving it from one `Result` to another.
    #[cfg_attr(not(target_os = "none"), inline)]
    pub(super) fn read<T, U>(
        self,
        descriptor: u8,
        read: impl FnOnce(&mut Fields<'a, '_>) -> T,
        wrap: impl FnOnce(T) -> U,
    ) -> Result<U, DecodeError> {
        let mut fault = None;
        let value = self.read_noting(&mut fault, descriptor, read);
        match fault {
            None => Ok(wrap(value)),
            Some(error) => Err(error),
        }
    }

    /// The value that `read` makes of the fields, which is of no use once there is a `fault`.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn read_noting<T>(
        self,
        fault: &mut FirstFault,
        descriptor: u8,
        read: impl FnOnce(&mut Fields<'a, '_>) -> T,
    ) -> T {
        let name = Field::composite(descriptor);
        let mut fields = Fields {
            rest: self,
            field: name,
            fault,
        };
        let value = read(&mut fields);
        if !fields.rest.is_empty() {
            fields.rest.finish(name, fields.fault);
        }
        value
    }

    /// Passes over any fields beyond the known ones, and checks the list's count.
    #[cold]
    fn finish(self, name: Field, fault: &mut FirstFault) {
        let mut rest = self;
        while !rest.input.is_empty() {
            match rest.next(any) {
                Ok(next) => rest = next.0,
                Err(error) => return note(fault, error.into(), name),
            }
        }
        if rest.count != 0 {
            note(fault, Fault::BAD_COUNT, name);
        }
    }

    /// The later fields, and the first as `parser` reads it.
    #[inline]
    pub(super) fn next<T>(
        self,
        parser: impl FnOnce(&'a [u8]) -> Parsed<'a, T>,
    ) -> IResult<Self, T, Fault> {
        let (input, value) = parser(self.input)?;
        let count = self.count.wrapping_sub(1);
        Ok((Self { input, count }, value))
    }

    /// The fields after the first `count`, if those are well framed.
    pub(super) fn skip(self, count: u32) -> Option<Self> {
        (0..count).try_fold(self, |rest, _| Some(rest.next(any).ok()?.0))
    }

    /// The list cut to at most `wanted` fields, if those are well framed.
    pub(super) fn first(self, wanted: u32) -> Option<Self> {
        let count = self.count.min(wanted);
        let input = before(self.skip(count)?.input, self.input);
        Some(Self { input, count })
    }

    /// Whether exactly the fields that the count promised have been read.
    #[inline]
    pub(super) const fn is_empty(self) -> bool {
        self.input.is_empty() && self.count == 0
    }
}

/// Where a composite and those within it note what is wrong.
pub(super) type FirstFault = Option<DecodeError>;

/// Reads a list field by field.
///
/// A field that is at fault reads as absent, and the reading goes on. Only the first fault is kept,
/// and [`List::read`] gives it in place of the value. So a composite has one way out and not one for
/// each field, which more than halves its code.
pub(super) struct Fields<'a, 'f> {
    rest: List<'a>,
    /// The one that was entered last.
    field: Field,
    fault: &'f mut FirstFault,
}

impl<'a> Fields<'a, '_> {
    /// The next field. Null and left off are both `None`.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn optional<T>(&mut self, parser: impl Fn(&'a [u8]) -> Parsed<'a, T>) -> Option<T> {
        self.nested(|input, _| parser(input))
    }

    /// Like [`optional`](Self::optional), for a field that has fields of its own.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn nested<T>(
        &mut self,
        parser: impl Fn(&'a [u8], &mut FirstFault) -> Parsed<'a, T>,
    ) -> Option<T> {
        if !self.enter() {
            return None;
        }
        match parser(self.rest.input, self.fault) {
            Ok((rest, value)) => {
                self.rest.input = rest;
                Some(value)
            }
            Err(error) => {
                note(self.fault, error.into(), self.field);
                None
            }
        }
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    pub(super) fn mandatory<T: Default>(
        &mut self,
        parser: impl Fn(&'a [u8]) -> Parsed<'a, T>,
    ) -> T {
        self.optional(parser).unwrap_or_else(|| {
            note(self.fault, Fault::MISSING, self.field);
            T::default()
        })
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    pub(super) fn or_default<T: Default>(
        &mut self,
        parser: impl Fn(&'a [u8]) -> Parsed<'a, T>,
    ) -> T {
        self.optional(parser).unwrap_or_default()
    }

    /// Finds fault with the field that has just been read.
    #[inline]
    pub(super) fn refuse(&mut self, kind: Kind) {
        self.fault.get_or_insert(kind.at(self.field));
    }

    /// Moves on to the next field, and says whether it has a value to read.
    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    fn enter(&mut self) -> bool {
        self.field = self.field.next();
        let [constructor, rest @ ..] = self.rest.input else {
            return false;
        };
        self.rest.count = self.rest.count.wrapping_sub(1);
        if *constructor != code::NULL {
            return true;
        }
        self.rest.input = rest;
        false
    }
}

#[cold]
#[inline(never)]
fn note(first: &mut FirstFault, fault: Fault, field: Field) {
    first.get_or_insert(fault.at(field));
}
