//! That ordinary rows stay on the lane. `tests/kernels.rs` checks that it accepts no others.

use super::{DOUBT, Lane};
use crate::kernel::Kernel;
use crate::piece::Piece;
use crate::plan::{Column, Kind, Plan};

/// How many of 500 rows each kernel doubts, if `rows` repeat and have these columns before a label.
fn doubts(columns: &[Column], delimiter: u8, rows: &[&str]) -> Vec<usize> {
    let label = Column { kind: Kind::Label, ..Column::default() };
    let plan = Plan {
        delimiter,
        columns: [columns, &[label]].concat(),
        label: Some(columns.len()),
        labels: [vec!["0".into(), "no".into()], vec!["1".into()], Vec::new()],
        decimal: if delimiter == b';' { b',' } else { b'.' },
        dayfirst: Some(false),
        ..Plan::default()
    };
    doubts_under(&plan, rows)
}

fn doubts_under(plan: &Plan, rows: &[&str]) -> Vec<usize> {
    let data: String = rows.iter().cycle().take(500).copied().collect();
    let count = |level| {
        let (mut lane, mut piece) = (Lane::new(plan, level), Piece::default());
        while lane.advance(data.as_bytes(), &mut piece) {}
        assert_eq!(piece.verdicts.len(), 500);
        piece.verdicts.iter().filter(|&&verdict| verdict == DOUBT).count()
    };
    Kernel::available().iter().filter_map(|kernel| kernel.level).map(count).collect()
}

fn required(kinds: &[Kind]) -> Vec<Column> {
    kinds.iter().map(|&kind| Column { kind, required: true, symbols: true, ..Column::default() }).collect()
}

#[test]
fn usual_dialects_raise_no_doubt() {
    let columns = required(&[Kind::DateTime, Kind::Digits, Kind::Text, Kind::Number]);
    for (delimiter, row) in [
        (b',', "2022/09/01 00:20,010,US Dollar,3697.34,0\n"),
        (b',', "2022-09-30T00:20:00.5Z,010,Zürich,1.013809561E7,1\r\n"),
        (b',', "\"9/1/2022 1:20 PM\",\"010\",\"Kub, \"\"Mann\"\"\nand Sons\",\"-0.5\",\"0\"\r"),
        (b',', "2022/09/01 00:20, 010, 5\" pipe, $-99.00, No\n\n"),
        (b';', "09.01.2022 00:20;010;Евро;3697,34;0\n"),
        (b'\t', "2022/09/01 00:20\t010\tUS Dollar\t12\t0.0\n"),
    ] {
        assert!(doubts(&columns, delimiter, &[row]).iter().all(|&count| count == 0), "{row}");
    }
}

#[test]
fn empty_optional_cells_raise_no_doubt() {
    let columns = vec![Column { kind: Kind::Number, ..Column::default() }; 200];
    let row = format!("{}0\n", ",,\"\",1.5,".repeat(50));
    assert!(doubts(&columns, b',', &[&row]).iter().all(|&count| count == 0));
}

#[test]
fn a_bad_cell_raises_doubt_about_its_row_alone() {
    let rows = ["1.5,0\n", "2,1\n", "x,0\n", "3,0\n", "4,0\n"];
    assert!(doubts(&required(&[Kind::Number]), b',', &rows).iter().all(|&count| count == 100));
}

#[test]
fn what_databases_export_raises_no_doubt() {
    let mut columns = required(&[Kind::DateTime, Kind::Digits, Kind::Text, Kind::Number]);
    columns[1].zero_fraction = true;
    (columns[3].required, columns[3].missing) = (false, Some(vec!["NA".into(), "\\N".into()]));
    let plan = Plan { columns, escape: Some(b'\\'), header: b"a,b,c,d".to_vec(), ..Plan::default() };
    let rows = [
        "01-SEP-22 08.00.00.000000 AM,10.0,\"Cafe \\\"Blue\\\", Leeds\",(12.50)\n",
        "30SEP2022:08:00:00,10,Smith\\, Jones,12.50-\n",
        "1662019200000,10,two\\\nlines,\\N\n",
        "20220901 08:00,10,C:\\\\,NA\n",
    ];
    assert!(doubts_under(&plan, &rows).iter().all(|&count| count == 0));
}

#[test]
fn without_a_label_only_blank_rows_and_the_header_raise_doubt() {
    let plan = Plan { columns: vec![Column::default(); 2], header: b"a,b".to_vec(), ..Plan::default() };
    let rows = ["a,c\n", "a,b\n", ",x\n", "\"\", \n", "\"x\",\n"];
    assert!(doubts_under(&plan, &rows).iter().all(|&count| count == 200));
}

#[test]
fn every_width_tells_its_columns_apart_and_finds_uneven_rows() {
    for width in 2..70 {
        let kinds: Vec<_> =
            (0..width).map(|at| if at % 3 == 1 { Kind::Text } else { Kind::Number }).collect();
        let row = |bad: usize, cells: usize| {
            let cell =
                |at: usize| if at % 3 == 1 || at == bad { "x".repeat(at % 5 * 17 + 1) } else { "1".into() };
            (0..cells).map(|at| cell(at) + ",").collect::<String>() + "0\n"
        };
        let (columns, good) = (required(&kinds), row(width, width));
        let bad = row((width - 1) / 3 * 3, width);
        assert!(doubts(&columns, b',', &[&good, &bad]).iter().all(|&count| count == 250), "{width}");
        for uneven in [row(width + 1, width - 1), row(width + 1, width + 1)] {
            assert!(doubts(&columns, b',', &[&uneven]).iter().all(|&count| count == 500), "{width}");
        }
    }
}
