//! An order's shipments and reductions, and what they make of its lines.

use std::collections::BTreeMap;

use super::super::entry::Excess;
use super::super::event::{Basket, FactLine, Item};

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
enum Sum {
    Shipped,
    Returned,
    Cancelled,
    ReturnedWithRestock,
    CancelledWithoutRestock,
}

/// By SKU, and by location where a fact has one.
#[derive(Clone, Default)]
pub struct Facts(BTreeMap<(String, Option<String>, Sum), i64>);

#[derive(Clone, Copy, Default)]
pub struct Units {
    pub open: i64,
    pub gone: i64,
    /// No amendment takes the line below this.
    pub floor: i64,
}

impl Facts {
    pub fn ship(&mut self, line: &FactLine) {
        self.add(line, Sum::Shipped);
    }

    pub fn ship_the_rest(&mut self, basket: &Basket) {
        let rest = basket.iter().map(|(item, quantity)| {
            let done = self.of(item, basket, Sum::Shipped) + self.of(item, basket, Sum::Cancelled);
            ((item.sku.clone(), Some(item.location.clone()), Sum::Shipped), (quantity - done).max(0))
        });
        Vec::from_iter(rest).into_iter().for_each(|(key, units)| *self.0.entry(key).or_default() += units);
    }

    /// `was_denied` says that the order has no units to write off.
    pub fn reduce(&mut self, line: &FactLine, was_denied: bool) {
        let (returned, restock) = (line.returned == Some(true), line.restock == Some(true));
        self.add(line, if returned { Sum::Returned } else { Sum::Cancelled });
        match (returned, restock) {
            (true, true) => self.add(line, Sum::ReturnedWithRestock),
            (false, false) if !was_denied => self.add(line, Sum::CancelledWithoutRestock),
            _ => {}
        }
    }

    pub fn units(&self, item: &Item, basket: &Basket) -> Units {
        let (quantity, sum) = (basket[item], |sum| self.of(item, basket, sum));
        let left = quantity.min(sum(Sum::Shipped).max(sum(Sum::Returned)));
        let written_off = (quantity - left).min(sum(Sum::CancelledWithoutRestock));
        Units {
            open: (quantity - left - sum(Sum::Cancelled)).max(0),
            gone: left - left.min(sum(Sum::ReturnedWithRestock)) + written_off,
            floor: left + written_off,
        }
    }

    pub fn excess(&self, basket: &Basket) -> Vec<Excess> {
        let excess = self.0.iter().filter_map(|((sku, location, sum), units)| {
            let kind = match sum {
                Sum::Shipped => "shipped",
                Sum::Returned => "returned",
                Sum::Cancelled => "cancelled",
                Sum::ReturnedWithRestock | Sum::CancelledWithoutRestock => return None,
            };
            let lines = basket.iter().filter(|(item, _)| item.sku == *sku);
            let room: i64 = match location {
                Some(location) => lines.filter(|(item, _)| item.location == *location).map(|(_, q)| q).sum(),
                None => lines.map(|(item, q)| (q - self.located(item, *sum)).max(0)).sum(),
            };
            let (sku, location, kind) = (sku.clone(), location.clone(), kind.to_owned());
            (*units > room).then_some(Excess { sku, location, quantity: units - room, kind })
        });
        excess.collect()
    }

    fn add(&mut self, line: &FactLine, sum: Sum) {
        *self.0.entry((line.sku.clone(), line.location.clone(), sum)).or_default() += line.quantity;
    }

    fn get(&self, sku: &str, location: Option<&str>, sum: Sum) -> i64 {
        let found = self.0.iter().find(|(key, _)| key.2 == sum && key.0 == sku && key.1.as_deref() == location);
        found.map_or(0, |(_, units)| *units)
    }

    fn located(&self, item: &Item, sum: Sum) -> i64 {
        self.get(&item.sku, Some(&item.location), sum)
    }

    /// A line's own facts, topped up by those with no location that the lines ahead of it have no room for.
    fn of(&self, item: &Item, basket: &Basket, sum: Sum) -> i64 {
        if self.0.is_empty() {
            return 0;
        }
        let from_the_last = matches!(sum, Sum::Cancelled | Sum::CancelledWithoutRestock);
        let room = |item: &Item| (basket[item] - self.located(item, sum)).max(0);
        let others = basket.keys().filter(|other| other.sku == item.sku && *other != item);
        let ahead: i64 = others.filter(|other| (*other > item) == from_the_last).map(room).sum();
        self.located(item, sum) + (self.get(&item.sku, None, sum) - ahead).clamp(0, room(item))
    }
}
