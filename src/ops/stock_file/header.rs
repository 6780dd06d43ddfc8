//! Finds the header row, and the columns in it.

use std::fmt;

use anyhow::Result;

use super::cell::{Cell, Row};

/// How many rows a title may take.
const SEARCHED_ROWS: usize = 100;

/// The headings for one column, in lower case and without spaces or punctuation. An earlier group beats a later one.
struct Role {
    name: &'static str,
    headings: &'static [&'static str],
}

const SKU: Role = Role {
    name: "sku",
    headings: &[
        "sku",
        "skuid skucode skuno skunumber productsku variantsku itemsku sellersku stockkeepingunit sku编码",
        "itemcode itemno itemnumber itemid productcode productno productnumber productid stockcode partno partnumber \
         articleno articlenumber articlecode artikelnummer artikelnr référence referencia 商品编码 商品编号 货号",
        "item article artikel code reference ref",
        "product",
    ],
};
const ON_HAND: Role = Role {
    name: "on_hand",
    headings: &[
        "onhand",
        "quantityonhand qtyonhand onhandquantity onhandqty stockonhand unitsonhand qoh soh",
        "quantity qty count stock instock inventory stocklevel stockcount stockqty stockquantity currentstock \
         inventoryqty inventoryquantity variantinventoryqty unitsinstock qtyinstock quantityinstock bestand \
         lagerbestand menge anzahl quantité cantidad existencias 库存 库存数量 数量",
        "available availableqty availablequantity qtyavailable quantityavailable units",
    ],
};
const LOCATION: Role = Role {
    name: "location",
    headings: &[
        "location",
        "locationid locationcode locationname loc warehouse warehouseid warehousecode warehousename stocklocation \
         lager lagerort standort entrepôt emplacement almacén ubicación 仓库",
        "site store depot branch",
    ],
};

pub struct Header {
    pub row: Row,
    pub sku: Column,
    pub on_hand: Column,
    pub location: Option<Column>,
}

#[derive(Clone)]
pub struct Column {
    pub index: usize,
    heading: String,
}

/// Why no row would do. Of several, the greatest came closest and explains most.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum NoHeader {
    #[error("it has no header; start it with a row such as sku,on_hand")]
    Absent,
    #[error("row {row} has no {lacks} column among {headings}; name one {lacks}")]
    Incomplete { width: usize, row: u64, lacks: &'static str, headings: String },
    #[error("row {row}: {first} and {second} could each be {role}; rename or delete one")]
    Ambiguous { row: u64, role: &'static str, first: String, second: String },
}

impl Header {
    /// Reads `rows` up to and including the header.
    pub fn find(rows: &mut impl Iterator<Item = Result<Row>>) -> Result<Result<Self, NoHeader>> {
        let mut closest = NoHeader::Absent;
        for row in rows.take(SEARCHED_ROWS) {
            match Self::of(row?) {
                Ok(header) => return Ok(Ok(header)),
                Err(miss) => closest = closest.max(miss),
            }
        }
        Ok(Err(closest))
    }

    fn of(row: Row) -> Result<Self, NoHeader> {
        let lacks = match (SKU.find(&row)?, ON_HAND.find(&row)?) {
            (Some(sku), Some(on_hand)) => return Ok(Self { sku, on_hand, location: LOCATION.find(&row)?, row }),
            (Some(_), None) => ON_HAND.name,
            (None, Some(_)) => SKU.name,
            (None, None) => return Err(NoHeader::Absent),
        };
        let headings: Vec<_> = row.cells.iter().filter_map(Cell::text).filter(|text| !text.is_empty()).collect();
        let width = headings.len();
        Err(NoHeader::Incomplete {
            width,
            row: row.number,
            lacks,
            headings: format!("{:?}", &headings[..width.min(20)]),
        })
    }
}

impl Role {
    fn find(&self, row: &Row) -> Result<Option<Column>, NoHeader> {
        for group in self.headings {
            let mut matches = row.cells.iter().enumerate().filter_map(|(index, cell)| {
                let heading = cell.text()?;
                let key = simplified(heading);
                group.split(' ').any(|known| known == key).then(|| Column { index, heading: heading.into() })
            });
            match (matches.next(), matches.next()) {
                (Some(first), Some(second)) => {
                    let (first, second) = (first.to_string(), second.to_string());
                    return Err(NoHeader::Ambiguous { row: row.number, role: self.name, first, second });
                }
                (Some(only), None) => return Ok(Some(only)),
                _ => {}
            }
        }
        Ok(None)
    }
}

/// "On hand (pcs)" as `onhand`.
pub fn simplified(heading: &str) -> String {
    let name = heading.split(['(', '[', '（']).next().unwrap_or_default();
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A spreadsheet's name for the column at `index`: A to Z, then AA.
pub fn letters(index: usize) -> String {
    let before = (index / 26).checked_sub(1).map(letters).unwrap_or_default();
    format!("{before}{}", char::from(b'A' + (index % 26) as u8))
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "column {} ({})", letters(self.index), self.heading.replace(char::is_control, " "))
    }
}
