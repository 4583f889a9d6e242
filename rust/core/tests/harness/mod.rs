//! Turns any bytes into a plan and a file, and checks that every kernel and block size gives what
//! the scalar checker gives in one block. The tests and the fuzz target both use it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use amlfast_core::{
    Batch, Batcher, Column, Draw, Error, Findings, Hint, Input, Kernel, Kind, Moment, Plan, Position,
    Reading, Rejected, Reservoirs, Scan, Stratifier, Verdict, Wanted, columns,
};

/// The bytes that choose the plan.
pub const PLAN_BYTES: usize = 10;

/// Bytes from 0x80 up stand for these, so that valid cells are a mutation away.
const TOKENS: [&[u8]; 31] = [
    b"2022/09/01 00:20",
    b"2024-02-29T23:59:59.123456+02:00",
    b"9/13/2022 1:05 PM",
    b"2023-01-31",
    b"28.02.2023",
    b"11:38:54",
    b"3697.34",
    b"1.013809561E7",
    b"$-99.00",
    b"1,234.5",
    b"010",
    b"2022",
    b"US Dollar",
    b"unknown",
    b"TRUE",
    b"NA",
    b"\"\"",
    b"\r\n",
    b"\xc3\xa9",
    b"\xff",
    b"1111111111111111111111111111111111111111111111111111111111111111",
    b"0000000000000000000000000000000000000000000000000000000000000000",
    b"                                                                ",
    b"xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
    b"\\",
    b"01-SEP-22",
    b"29FEB2024:08:00:00",
    b"1662019200000",
    b"20220901",
    b"(12.50)",
    b"a,b",
];

fn column(byte: u8) -> Column {
    use Kind::*;
    let kind = [Text, Digits, Integer, Number, Date, Time, DateTime, Boolean][usize::from(byte & 7)];
    let (numeric, text) = (matches!(kind, Integer | Number), kind == Text);
    Column {
        kind,
        required: byte & 8 != 0,
        minimum: (numeric && byte & 16 != 0).then_some(0.0),
        symbols: numeric && byte & 32 != 0,
        maximum: (numeric && byte >= 192).then_some(500.0),
        max_length: (text && byte >= 192).then_some(9),
        choices: if kind == Boolean { vec!["true".into(), "0".into()] } else { Vec::new() },
        whole_bounds: [(byte & 16 != 0).then_some(0), (byte >= 192).then_some(500)],
        zero_fraction: kind == Digits && byte & 32 != 0,
        bare_dates: kind == DateTime && byte & 32 != 0,
        pattern: if kind == DateTime && byte >= 192 { "%b %d %y %I:%M%p".into() } else { String::new() },
        missing: (byte >> 6 == 1).then(|| vec!["\\N".into()]),
        ..Column::default()
    }
}

pub fn plan(bytes: &[u8; PLAN_BYTES]) -> Plan {
    let [shape, dialect, extras, columns @ ..] = *bytes;
    let mut columns: Vec<_> = columns[..usize::from(shape & 7)].iter().map(|&byte| column(byte)).collect();
    let label = usize::from(shape >> 3) % (columns.len() + 1);
    let labelled = shape < 208;
    columns
        .insert(label, Column { kind: if labelled { Kind::Label } else { Kind::Text }, ..Column::default() });
    let find = |kind| {
        let all = columns.iter().enumerate();
        all.filter(|(_, column)| column.kind == kind && column.required).map(|(at, _)| at).collect::<Vec<_>>()
    };
    let time = match (&find(Kind::Integer)[..], &find(Kind::Date)[..], &find(Kind::Time)[..]) {
        (&[year, month, day, ..], ..) => vec![year, month, day],
        (_, &[date, ..], &[time, ..]) => vec![date, time],
        _ => find(Kind::DateTime).into_iter().take(1).collect(),
    };
    let words = |words: &[&str]| words.iter().map(|word| word.to_string()).collect();
    let hint =
        Hint { column: columns.len() / 2, reading: Reading::Written, edges: Vec::new(), texts: Vec::new() };
    Plan {
        delimiter: b",;\t|,,.-"[usize::from(dialect & 7)],
        trailing: usize::from(extras & 3 == 3),
        label: labelled.then_some(label),
        verdict: if shape & 8 == 0 { Verdict::Unlabelled } else { Verdict::Positive },
        escape: (dialect >= 128).then_some(b'\\'),
        unsettled_marks: if extras >> 5 == 1 { b".,".to_vec() } else { Vec::new() },
        labels: [
            words(&["0", "false"]),
            words(&["1", "true"]),
            words(if extras >> 5 == 2 { &[""] } else { &["unknown"] }),
        ],
        missing: words([&[][..], &[], &["NA"], &["010"]][usize::from(extras >> 2 & 3)]),
        decimal: if dialect & 8 == 0 { b'.' } else { b',' },
        thousands: dialect & 16 != 0,
        dayfirst: [None, Some(false), Some(true), None][usize::from(dialect >> 5 & 3)],
        since: (extras & 16 != 0 && !time.is_empty()).then_some(Moment::Micros(1_663_000_000_000_000)),
        until: None,
        watch: Vec::new(),
        watched: Vec::new(),
        hints: Vec::from_iter((extras & 3 == 1).then_some(hint)),
        header: b"a,b".to_vec(),
        max_record: if extras >= 224 { 150 } else { 1 << 20 },
        columns,
        time,
    }
}

pub fn expand(bytes: &[u8]) -> Vec<u8> {
    let token = |byte: &'_ u8| TOKENS.get(usize::from(byte.wrapping_sub(0x80))).copied();
    bytes.iter().flat_map(|byte| token(byte).unwrap_or(std::slice::from_ref(byte))).copied().collect()
}

/// Checks the columns that come with each batch against those that are read from its records.
fn batcher(plan: &Plan, batches: Arc<Mutex<BTreeMap<u64, String>>>) -> Batcher {
    let readings = |(index, column): (usize, &Column)| match column.kind {
        Kind::Number | Kind::Integer => [(index, Reading::Number), (index, Reading::Code)],
        Kind::Date | Kind::Time | Kind::DateTime => [(index, Reading::Moment), (index, Reading::Text)],
        _ => [(index, Reading::Text), (index, Reading::Hash)],
    };
    let all = plan.columns.iter().enumerate().flat_map(readings);
    let count = if plan.thousands { usize::MAX } else { 1 + usize::from(plan.dayfirst.is_some()) };
    let wanted =
        Wanted { plan: plan.clone(), columns: all.rev().step_by(1 + plan.trailing).take(count).collect() };
    let own = wanted.clone();
    let sink = move |batch: Batch| {
        assert_eq!(batch.columns, columns(&own.plan, &batch.data, batch.ids.len(), &own.columns));
        assert!(batch.maybe_non_ascii || batch.data.is_ascii());
        let seen = format!("{} {:?} {:?}", batch.data.escape_ascii(), batch.ends, batch.ids);
        batches.lock().unwrap().insert(batch.number, seen);
        Ok(())
    };
    Batcher::new(37, 3000, wanted, Arc::new(sink))
}

/// Puts a row in a stratum by the length of its hinted cell.
fn stratifier(plan: &Plan) -> Option<Stratifier> {
    let (wanted, plan) = ([(plan.hints.first()?.column, Reading::Text)], plan.clone());
    let assign = move |batch: &Batch| {
        let texts = columns(&plan, &batch.data, batch.ids.len(), &wanted).remove(0);
        Ok(texts.split_inclusive(|&byte| byte == 0xFF).map(|text| text.len() as u16 % 3).collect())
    };
    Some(Stratifier::new(Box::new(assign), false))
}

/// All that a caller can see of a scan, as text.
pub fn outcome(plan: &Plan, data: &[u8], kernel: Kernel, block_size: usize, threads: usize) -> String {
    let reservoirs =
        Some(Reservoirs::new(Draw { seed: 7, capacity: [3, 2, 0], max_bytes: 1 << 30, ..Draw::default() }));
    let batches = Arc::new(Mutex::new(BTreeMap::new()));
    let (batcher, stratifier) = (Some(batcher(plan, batches.clone())), stratifier(plan));
    let findings = Findings { examples: usize::MAX, reservoirs, batcher, stratifier, ..Findings::default() };
    let mut scan = Scan { threads, block_size, kernel, findings };
    let mut chunks = data.chunks(block_size);
    let mut fill = |buffer: &mut Vec<u8>| {
        buffer.extend(chunks.next().unwrap_or_default());
        Ok(())
    };
    let rejects = Mutex::new(Vec::new());
    let sink = |rows: &[Rejected]| {
        rejects.lock().unwrap().extend(rows.iter().map(|row| format!("{row:?}")));
        Ok(())
    };
    let from = Position { offset: 0, line: 1, crc: 0 };
    match scan.read(plan, Input::Stream(&mut fill), from, true, &sink, &mut |_| Ok(())) {
        Ok(end) => {
            let Findings { counts, causes, reservoirs, .. } = scan.findings;
            let winners = reservoirs.unwrap().finish();
            let (rejects, batches) = (rejects.lock().unwrap(), batches.lock().unwrap());
            format!("{end:?} {counts:?} {causes:?} {rejects:?} {winners:?} {batches:?}")
        }
        Err(Error::Fault { fault, line }) => format!("{fault:?} on line {line}"),
        Err(other) => panic!("{other:?}"),
    }
}

pub fn assert_all_agree(plan: &Plan, data: &[u8], small_block: usize) {
    let (kernels, whole) = (Kernel::available(), data.len().max(1));
    let (&scalar, vector) = kernels.split_last().unwrap();
    let expected = outcome(plan, data, scalar, whole, 1);
    for (kernel, block_size) in
        vector.iter().map(|&kernel| (kernel, whole)).chain([(kernels[0], small_block)])
    {
        let found = outcome(plan, data, kernel, block_size, 1);
        assert_eq!(
            found,
            expected,
            "{} in blocks of {block_size}: {plan:?} {}",
            kernel.name,
            data.escape_ascii()
        );
    }
}

pub fn check(input: &[u8]) {
    if let Some((choices, rest)) = input.split_first_chunk() {
        let data = expand(rest);
        assert_all_agree(&plan(choices), &data, 1 + data.len() / (2 + rest.len() % 7));
    }
}
