//! The headings by which columns are known, in lower case and without spaces or punctuation.

use super::Meaning;

/// One column's headings, in groups. An earlier group beats a later one, and two of one group are ambiguous.
pub struct Role {
    pub name: &'static str,
    pub groups: &'static [&'static [&'static str]],
}

pub const SKU: Role = Role {
    name: "sku",
    groups: &[
        &["sku"],
        &["skuid skucode skuno skunumber productsku variantsku itemsku sellersku stockkeepingunit sku编码"],
        &["itemcode itemno itemnumber itemid productcode productno productnumber productid stockcode partno \
           partnumber articleno articlenumber articlecode artikelnummer artikelnr référence referencia 商品编码 \
           商品编号 货号"],
        &["item article artikel code reference ref"],
        &["product"],
    ],
};
pub const LOCATION: Role = Role {
    name: "location",
    groups: &[
        &["location"],
        &["locationid locationcode locationname loc warehouse warehouseid warehousecode warehousename stocklocation \
           lager lagerort standort entrepôt emplacement almacén ubicación 仓库"],
        &["site store depot branch"],
    ],
};
pub const EXPECTED: Role = Role { name: "expected_on_hand", groups: &[&["expectedonhand onhandexpected"]] };

const ON_HANDS: &str = "quantityonhand qtyonhand onhandquantity onhandqty stockonhand unitsonhand qoh soh";
const QUANTITIES: &str = "quantity qty count menge anzahl quantité cantidad 数量";
const STOCKS: &str = "stock instock inventory stocklevel stockcount stockqty stockquantity currentstock inventoryqty \
                      inventoryquantity variantinventoryqty unitsinstock qtyinstock quantityinstock bestand \
                      lagerbestand existencias 库存 库存数量";
const AVAILABLE: &str = "available availableqty availablequantity qtyavailable quantityavailable units";
const SHELVES: &str = "onshelf ontheshelf qtyonshelf quantityonshelf unitsonshelf onshelfqty onshelfquantity";
const COUNTED: &str = "counted countedqty countedquantity countedunits qtycounted quantitycounted unitscounted \
                       shelfcount shelfqty shelfquantity physical physicalcount physicalqty physicalquantity \
                       physicalstock actualcount actualqty actualquantity gezählt zählmenge istbestand istmenge \
                       compté contado 实盘数量 盘点数量";
const CHANGES: &str = "adjustment adjustmentqty adjustmentquantity adjust adjustby change qtychange quantitychange \
                       stockchange add added toadd qtytoadd quantitytoadd difference variance received receivedqty \
                       receivedquantity qtyreceived quantityreceived unitsreceived delivered deliveredqty \
                       deliveredquantity qtydelivered quantitydelivered zugang liefermenge 入库数量 调整数量";

const ON_HAND: Role =
    Role { name: "on_hand", groups: &[&["onhand"], &[ON_HANDS], &[QUANTITIES, STOCKS], &[AVAILABLE]] };
/// On a count sheet, "on hand" may be what the books say, and "shelf" the number of one. So neither beats the other.
const ON_SHELF: Role = Role {
    name: "on_shelf",
    groups: &[&[SHELVES], &[COUNTED], &["shelf onhand", ON_HANDS, QUANTITIES, STOCKS], &["units"]],
};
const DELTA: Role =
    Role { name: "delta", groups: &[&["delta"], &[CHANGES], &[QUANTITIES], &["units"], &["onhand", ON_HANDS, STOCKS]] };

impl Meaning {
    pub(super) fn role(self) -> Role {
        match self {
            Self::OnHand => ON_HAND,
            Self::OnShelf => ON_SHELF,
            Self::Delta => DELTA,
        }
    }
}
