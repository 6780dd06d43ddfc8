mod exports;
mod fuzz;
mod meanings;
mod misreads;
mod options;

use std::io::Write;

use encoding_rs::{GBK, WINDOWS_1252};
use futures_util::FutureExt;
use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed, TestRunner},
};
use rust_xlsxwriter::{ExcelDateTime, Format, Formula, Workbook, Worksheet};

use super::*;
use crate::domain::{HashMap, Level, MAX_ON_HAND};

const PLAIN: Options = meaning(Meaning::OnHand);

const fn meaning(meaning: Meaning) -> Options {
    Options {
        meaning,
        location: Id::DEFAULT_LOCATION,
        encoding: None,
        sheet: None,
        sku_column: None,
        count_columns: Vec::new(),
        location_column: None,
        skip_untracked: false,
        negative_as_zero: false,
        sum: false,
        decimal: None,
    }
}

/// From the command's flags, such as `sum` or `count-column Quay=quay`.
fn flags(flags: &[&str]) -> Options {
    let mut options = PLAIN;
    for flag in flags {
        match flag.split_once(' ').unwrap_or((flag, "")) {
            ("shelf", _) => options.meaning = Meaning::OnShelf,
            ("add", _) => options.meaning = Meaning::Delta,
            ("sku-column", heading) => options.sku_column = Some(heading.into()),
            ("count-column", column) => options.count_columns.push(column.parse().unwrap()),
            ("location-column", heading) => options.location_column = Some(heading.into()),
            ("skip-untracked", _) => options.skip_untracked = true,
            ("negative-as-zero", _) => options.negative_as_zero = true,
            ("sum", _) => options.sum = true,
            ("decimal", mark) => options.decimal = Some(mark.parse().unwrap()),
            _ => panic!("no flag {flag}"),
        }
    }
    options
}

/// As an empty pool would take it.
fn checked(bytes: &[u8], options: &Options) -> Result<StockFile> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(bytes)?;
    let mut stock = read(file.path(), options)?;
    let no_levels = async |_: &[&Item]| Ok(HashMap::default());
    stock.check_negatives(no_levels).now_or_never().expect("nothing is waited for")?;
    Ok(stock)
}

fn notes(bytes: impl AsRef<[u8]>, options: &Options) -> String {
    checked(bytes.as_ref(), options).unwrap().notes.join("\n")
}

fn counts(bytes: &[u8], options: &Options) -> Result<Vec<Count>> {
    let mut stock = checked(bytes, options)?;
    let counts = stock.counts()?.collect::<io::Result<Vec<_>>>()?;
    assert_eq!(counts.len() as u64, stock.items);
    Ok(counts)
}

/// The counts, or else the problems, in one line.
fn reads_with(bytes: impl AsRef<[u8]>, options: &Options) -> String {
    let parts: Vec<String> = match counts(bytes.as_ref(), options).map_err(anyhow::Error::downcast::<Problems>) {
        Ok(counts) => counts
            .iter()
            .map(|count| {
                let expected = count.expected_on_hand.map(|units| format!(" if {units}")).unwrap_or_default();
                format!("{}: {}{expected}", count.item, count.units)
            })
            .collect(),
        Err(Ok(problems)) => problems.0.causes.iter().map(ToString::to_string).collect(),
        Err(Err(other)) => vec![other.to_string()],
    };
    parts.join(" | ")
}

fn reads(bytes: impl AsRef<[u8]>) -> String {
    reads_with(bytes, &PLAIN)
}

#[track_caller]
fn assert_has(got: String, want: &str) {
    assert!(got.contains(want), "got  {got}\nwant {want}");
}

fn runner() -> TestRunner {
    TestRunner::new(Config { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })
}

const WANT: &str = "007 at north: 1200 | Thé at default: 0";

#[test]
fn every_layout_gives_the_same_counts() {
    for file in [
        "sku,location,on_hand\n007,north,1200\nThé,,0",
        "\u{feff}sku;location;on_hand\r\n007;north;1200,00\r\nThé;;0\r\n\x1a",
        "sku\tlocation\ton_hand\r007\tnorth\t1 200\rThé\t\t0\r",
        "sep=:\nsku:location:on_hand\n007:north:1200.0\nThé::0\n",
        "Stock, as counted;;\n\n;;\nQty (pcs);Warehouse; Item No. \n1.200,0;north;007\n\n;;\n0;;Thé\n",
        "Name,ON HAND,Available,SKU,Location,\n\"two\nlines, \"\"quoted\"\"\",\"1,200.00\",9,007,north,\n5\" pot,0,9,Thé\n",
        "sku, location, count\n\"=\"\"007\"\"\", \"north\", 1200\nThé\u{a0}, , 0\n",
        "sku,location,qty\n'007,north,1200\nsku,location,qty\n007,north,1200\nThé,,0\nTotal:,,2400\n",
    ] {
        assert_eq!(reads(file), WANT, "{file:?}");
    }
}

#[test]
fn utf_16_is_detected_and_older_encodings_must_be_named() {
    let text = "sku\tlocation\ton_hand\r\n007\tnorth\t1200\r\nThé\t\t0\r\n";
    for mark in ["", "\u{feff}"] {
        for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_eq!(reads(format!("{mark}{text}").encode_utf16().flat_map(bytes).collect::<Vec<_>>()), WANT);
        }
    }
    for (encoding, text, hint, want) in [
        (WINDOWS_1252, text, "row 3 is not UTF-8; save the file as \"CSV UTF-8\", or name its encoding", WANT),
        (
            GBK,
            "货号,库存\n绿茶,5\n",
            "--encoding windows-1252 (or windows-1250, windows-1251, gbk, big5,",
            "绿茶 at default: 5",
        ),
    ] {
        let (bytes, ..) = encoding.encode(text);
        assert_has(reads(&bytes), hint);
        assert_eq!(reads_with(&bytes, &Options { encoding: Some(encoding), ..PLAIN }), want);
    }
    assert_has(reads_with(b"sku,qty\nTh\xe9,1", &Options { encoding: Some(GBK), ..PLAIN }), "row 2");
}

#[test]
fn a_count_is_read_only_if_it_has_one_meaning() {
    let read = |count: &str| reads(format!("sku;qty\nA;{count}"));
    for (texts, want) in [
        (
            &["1200", "+1200", "01200", "1200.000", "1'200", "1\u{202f}200,000", "1,200.00", "1.200E+03", "１２００"][..],
            "A at default: 1200",
        ),
        (&["1,200,000", "1.200.000", "12,00,000", "1 200 000"], "A at default: 1200000"),
        (&["0", "-0", "0.000"], "A at default: 0"),
        (&["1,200", "1.200", "12.000"], "ambiguous"),
        (&["2.5", "0,125", ".5", "1.200,5", "1234,567"], "a fraction"),
        (&["-3", "−3", "(3)", "3-"], "negative"),
        (&["many", "12 pcs", "1 2", "1,2,3", "-", ".", "1.2.2025"], "not a number"),
        (&["1.23E+12"], "rounded"),
        (&["1000000000000001", "99999999999999999999"], "over the limit"),
        (&[""], "row 2, column B (qty) is empty"),
    ] {
        for text in texts {
            let got = read(text);
            assert!(got == want || (got.starts_with("row 2") && got.contains(want)), "{text}: {got}");
        }
    }
}

#[test]
fn a_problem_gives_its_row_column_and_cause() {
    for (file, want) in [
        ("Title\r\n\r\nsku,qty\r\nA,1\r\n\r\n1.23E+12,1\r\n", "row 6, column A (sku) is \"1.23E+12\", a long number"),
        ("sku,note,qty\rA,\"a\rb\",1\r,,2", "row 3, column A (sku) is empty"),
        (
            "sku,qty\nA,1\nB,x\nA,2",
            "--skip-untracked | row 4, column B (qty) is 2, but row 2 gives A at default another",
        ),
        ("sku,qty\nA,1,200", "row 2, column C has a value but no heading"),
        ("sku,qty\n#N/A,1", "a formula's error"),
        ("sku,qty\n1001.0,1", "a code that was saved as a number"),
        ("sku,qty,note\nA,1,\"open\nB,2,\n", "row 2 opens a quote that is never closed"),
        ("Stock\nsku;price\nA;1", r#"row 2 has no on_hand column among ["sku", "price"]"#),
        ("sku,qty,stock\nA,1,2", "column B (qty) and column C (stock) could each be on_hand"),
        ("A,1\nB,2", "no header"),
        ("", "no header"),
    ] {
        assert_has(reads(file), want);
    }
}

#[test]
fn rows_are_numbered_as_a_spreadsheet_shows_them_whatever_ends_a_line() {
    let numbers = |bytes: &[u8]| Vec::from_iter(counts(bytes, &PLAIN).unwrap().into_iter().map(|count| count.row));
    let beyond_a_buffer = format!("sku,qty\n{}A,1\nB,1", "\n".repeat(20_001));
    for end in ["\n", "\r\n", "\r"] {
        for (file, want) in [
            ("sku,qty\nA,1\nB,1", [2, 3]),
            ("\n\nsku,qty\n\nA,1\n\n\n\nB,1\n\n", [5, 9]),
            ("\u{feff}\nTitle\n,\nsku;qty\n\"A\";\"1\"\n\n\"B\";\"1\"\n", [5, 7]),
            ("note,sku,qty\n\"\n\n\"\"a\"\"\n\",A,1\n\n\"b\nc\r\",B,1\n", [2, 4]),
            (&beyond_a_buffer, [20_003, 20_004]),
        ] {
            let file = file.replace('\n', end);
            assert_eq!(numbers(file.as_bytes()), want, "{file:?}");
            let marked = format!("\u{feff}{}", file.trim_start_matches('\u{feff}'));
            assert_eq!(numbers(&Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes))), want, "{file:?}");
        }
        assert_has(reads("sku,qty\n\nA,1\n\nB,\"1\n\nC,1\n".replace('\n', end)), "row 5 opens a quote");
        assert_has(reads("sep=\nsku,qty\n\"A".replace('\n', end)), "row 3 opens a quote");
        assert_has(reads([b"sku,qty", &b""[..], b"Th\xe9,1"].join(end.as_bytes())), "row 3 is not UTF-8");
    }
    assert_eq!(numbers(b"sku,qty\r\n\rA,1\n\r\r\nB,1\rC,1\n"), [3, 6, 7]);
}

fn workbook(fill: impl FnOnce(&mut Worksheet)) -> Workbook {
    let mut workbook = Workbook::new();
    workbook.add_worksheet().write(0, 0, "About this count").unwrap();
    let sheet = workbook.add_worksheet();
    sheet.write(0, 1, "December").unwrap().write_row(2, 1, ["SKU", "Quantity"]).unwrap();
    fill(sheet);
    workbook
}

#[test]
fn a_workbook_keeps_the_zeros_that_it_shows() {
    let mut book = workbook(|sheet| {
        sheet.write(3, 1, "007").unwrap().write(3, 2, 1200).unwrap().write(3, 9, "a note").unwrap();
        sheet.write_with_format(5, 1, 42, &Format::new().set_num_format("00000")).unwrap().write(5, 2, "3").unwrap();
        let formula = Formula::new("=0.1*3*10").set_result("3.0000000000000004");
        sheet.write(6, 1, 4_006_381_333_931_i64).unwrap().write(6, 2, formula).unwrap();
    });
    let want = "007 at default: 1200 | 00042 at default: 3 | 4006381333931 at default: 3";
    assert_eq!(reads(book.save_to_buffer().unwrap()), want);

    book.add_worksheet().write_row(0, 0, ["sku", "qty"]).unwrap();
    let bytes = book.save_to_buffer().unwrap();
    assert_has(reads(&bytes), "choose one with --sheet");
    assert_eq!(reads_with(&bytes, &Options { sheet: Some("Sheet2".into()), ..PLAIN }), want);
    assert_has(reads(&bytes[..bytes.len() / 2]), "not a readable .xlsx");
}

#[test]
fn a_workbook_that_changed_a_sku_is_refused() {
    let mut book = workbook(|sheet| {
        let date = ExcelDateTime::from_ymd(2026, 3, 1).unwrap();
        sheet.write_with_format(3, 1, &date, &Format::new().set_num_format("d-mmm")).unwrap();
        sheet.write(4, 1, 1.234_567_890_123_45e17).unwrap().write_column(3, 2, [1.0, 1.125]).unwrap();
    });
    let got = reads(book.save_to_buffer().unwrap());
    for want in ["row 4, column B (SKU) is a date", "row 5, column B (SKU) is 1.23", "(Quantity) is 1.125, a fraction"]
    {
        assert_has(got.clone(), want);
    }
}

fn export<'a>(counts: impl IntoIterator<Item = (&'a Item, &'a i64)>) -> String {
    let mut bytes = Vec::new();
    let mut writer = Writer::new(&mut bytes, false).unwrap();
    for (item, &on_hand) in counts {
        writer.write(item, Level { on_hand, ..Level::default() }, 0).unwrap();
    }
    writer.finish().unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn an_export_guards_only_what_a_spreadsheet_would_change() {
    let guarded = ["=1+1", "@A", "-5", "'=1", "007", "4006381333931", "1E5", "3-1", "MAR1", "true"];
    let plain = ["TEA-1", "1200", "'tis", "E5", "MARBLE1"];
    for (skus, guard) in [(&guarded[..], "'"), (&plain, "")] {
        for sku in skus {
            let item = Item { sku: sku.parse().unwrap(), location: Id::DEFAULT_LOCATION };
            let want =
                format!("sku,location,on_hand,reserved,sold,available,unshipped\n{guard}{sku},default,5,0,0,5,0\n");
            assert_eq!(export([(&item, &5)]), want);
        }
    }
}

const PIECES: &[&str] = &[
    "'", "\"", "=", "-", ",", ";", " ", "\u{a0}", "\u{feff}", "\u{fffd}", "0", "1", ".", "E+", "é", "sku", "qty",
    "Total", "#N/A", "1.2E+12",
];

#[test]
fn any_export_is_read_back_exactly() {
    let id = || vec(select(PIECES), 1..4).prop_filter_map("blank", |pieces| pieces.concat().parse::<Id>().ok());
    let item = (id(), id()).prop_map(|(sku, location)| Item { sku, location });
    let stock = btree_map(item, prop_oneof![0..2_i64, 0..=MAX_ON_HAND], 0..20);
    let outcome = runner().run(&stock, |stock| {
        let read = counts(export(&stock).as_bytes(), &PLAIN).unwrap();
        prop_assert_eq!(Vec::from_iter(read.into_iter().map(|count| (count.item, count.units))), Vec::from_iter(stock));
        Ok(())
    });
    outcome.unwrap();
}
