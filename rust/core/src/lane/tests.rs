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
        trailing: 0,
        label: Some(columns.len()),
        labels: [vec!["0".into(), "no".into()], vec!["1".into()], Vec::new()],
        missing: Vec::new(),
        decimal: if delimiter == b';' { b',' } else { b'.' },
        thousands: false,
        dayfirst: Some(false),
        time: Vec::new(),
        since: None,
        until: None,
        watch: Vec::new(),
        watched: Vec::new(),
        header: Vec::new(),
        max_record: 1 << 20,
    };
    let data: String = rows.iter().cycle().take(500).copied().collect();
    let count = |level| {
        let (mut lane, mut piece) = (Lane::new(&plan, level), Piece::default());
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
