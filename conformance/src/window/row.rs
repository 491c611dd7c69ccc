//! One value for each leg of a group, kept in the group's own shape so that no allocator is needed.

use core::fmt::Debug;
use core::hash::Hash;

pub trait Plain: Clone + Debug + Eq + Hash + Send + Sync {}
impl<T: Clone + Debug + Eq + Hash + Send + Sync> Plain for T {}

pub trait Row<T>: Plain {
    fn width(&self) -> usize;

    fn at(&self, leg: usize) -> Option<&T>;

    fn at_mut(&mut self, leg: usize) -> Option<&mut T>;

    fn each<'a>(&'a self) -> impl Iterator<Item = (usize, &'a T)>
    where
        T: 'a,
    {
        (0..self.width()).filter_map(|leg| Some((leg, self.at(leg)?)))
    }

    fn change_each(&mut self, mut change: impl FnMut(usize, &mut T)) {
        for leg in 0..self.width() {
            if let Some(value) = self.at_mut(leg) {
                change(leg, value);
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct List<L>(pub L);

impl<T: Clone, const N: usize> List<[T; N]> {
    pub fn filled(value: T) -> Self {
        Self(core::array::from_fn(|_| value.clone()))
    }
}

impl<T, L: AsRef<[T]> + AsMut<[T]> + Plain> Row<T> for List<L> {
    fn width(&self) -> usize {
        self.0.as_ref().len()
    }

    fn at(&self, leg: usize) -> Option<&T> {
        self.0.as_ref().get(leg)
    }

    fn at_mut(&mut self, leg: usize) -> Option<&mut T> {
        self.0.as_mut().get_mut(leg)
    }
}

impl<T, A: Row<T>, B: Row<T>> Row<T> for (A, B) {
    fn width(&self) -> usize {
        self.0.width().saturating_add(self.1.width())
    }

    fn at(&self, leg: usize) -> Option<&T> {
        match leg.checked_sub(self.0.width()) {
            None => self.0.at(leg),
            Some(leg) => self.1.at(leg),
        }
    }

    fn at_mut(&mut self, leg: usize) -> Option<&mut T> {
        match leg.checked_sub(self.0.width()) {
            None => self.0.at_mut(leg),
            Some(leg) => self.1.at_mut(leg),
        }
    }
}
