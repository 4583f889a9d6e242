//! Every kernel against the scalar checker, on seeded files that are mostly valid.

mod harness;

use amlfast_core::{Kernel, Kind, Mulberry32, Plan};

fn pick<'a>(random: &mut Mulberry32, choices: &[&'a str]) -> &'a str {
    choices[random.below(choices.len() as u64) as usize]
}

fn cell(random: &mut Mulberry32, kind: Kind) -> &'static str {
    let choices: &[&str] = match kind {
        Kind::Text => &[
            "US Dollar",
            "é",
            "5\" pipe",
            "\"a,b\"",
            "\"a\n0,\"\"b\"",
            "",
            "NA",
            "\"\t\"",
            "\"a\\\"b\"",
            "a\\,b",
            "a\\\nb",
            "\\\\",
            "\\\t",
        ],
        Kind::Digits => &["010", "7", "10.0", "123456789012345678901234567890"],
        Kind::Integer => &["12", "2", "30", "2024", "-3", "4.0", "$5", "(7)", "1.000"],
        Kind::Number => &[
            "3697.34", "0", "-1.5", "1e5", "1.2E-07", "12,5", "7.", "$-99.00", "1e308", "(12.50)", "($1)",
            "12.5-", "1.234", "NA", "\\N",
        ],
        Kind::Date => &[
            "2023-01-31",
            "2023-02-28",
            "2024-02-29",
            "2022-9-1",
            "13.09.2022",
            "20220901",
            "28-FEB-23",
            "30-SEP-22",
            "01Sep2022",
        ],
        Kind::Time => &["11:38:54", "23:59", "1:05 PM", "12:00am"],
        Kind::DateTime => &[
            "2022/09/01 00:20",
            "2022/09/30 19:59",
            "2024-02-29T23:59:59.123456+02:00",
            "1662019200",
            "1662019200000",
            "29FEB2024:08:00:00",
            "01-SEP-22 08.00.00.5 AM",
            "Sep 1 22 8:00PM",
            "Feb 9 68 1:00AM",
        ],
        Kind::Boolean => &["TRUE", "0"],
        Kind::Label => &["0", "0", "0", "1", "1.0", "False", "unknown"],
    };
    pick(random, choices)
}

fn file(random: &mut Mulberry32, plan: &Plan) -> Vec<u8> {
    let delimiter = char::from(plan.delimiter).to_string();
    let (before, after) =
        [("", ""), ("", ""), ("\"", "\""), (" ", ""), (" \"", "\" ")][random.below(5) as usize];
    let mut text = String::new();
    for _ in 0..random.below(60) {
        let cells = plan.columns.iter().map(|column| match cell(random, column.kind) {
            quoted if quoted.contains('"') => quoted.to_string(),
            plain => format!("{before}{plain}{after}"),
        });
        text += &cells.collect::<Vec<_>>().join(&delimiter);
        text += &delimiter.repeat(plan.trailing);
        text += pick(random, &["\n", "\n", "\n", "\r\n", "\r", "\n\n"]);
    }
    let mut bytes = text.into_bytes();
    for _ in 0..random.below(8).min(bytes.len() as u64) {
        let at = random.below(bytes.len() as u64) as usize;
        let junk = b"0123456789.,;e-+ \"\n:x$()\\S\x94\x95\x96";
        let junk = harness::expand(&[junk[random.below(junk.len() as u64) as usize]]);
        bytes.splice(at..at + random.below(2) as usize, junk);
    }
    bytes
}

#[test]
fn kernels_agree_on_mostly_valid_files() {
    let mut random = Mulberry32::new(1);
    for _ in 0..4000 {
        let plan = harness::plan(&std::array::from_fn(|_| random.draw() as u8));
        let data = file(&mut random, &plan);
        harness::assert_all_agree(&plan, &data, 64 + random.below(500) as usize);
    }
}

#[test]
fn kernels_agree_on_noise() {
    let mut random = Mulberry32::new(2);
    let alphabet = b"01,,\n\r\"\" .e-\\\\\x9e\x80\x86\x90\x94";
    for _ in 0..1500 {
        let mut input: Vec<u8> = (0..harness::PLAN_BYTES).map(|_| random.draw() as u8).collect();
        input.extend((0..random.below(200)).map(|_| alphabet[random.below(alphabet.len() as u64) as usize]));
        harness::check(&input);
    }
}

#[test]
fn one_wrong_byte_at_any_place_is_judged_alike() {
    // A timestamp, digits, a number that is not negative, text and the label.
    let plan = harness::plan(&[4 | 4 << 3, 0, 0, 14, 9, 27, 8, 0, 0, 0]);
    let row = b"2022/09/28 19:20,010,3697.34,US Dollar,0\n";
    for at in 0..row.len() * 3 {
        for byte in *b"039 .,\"e-\n" {
            let mut data = row.repeat(8);
            data[row.len() * 2 + at] = byte;
            harness::assert_all_agree(&plan, &data, 97);
        }
    }
}

#[test]
fn any_block_size_and_thread_count_gives_one_result() {
    let plan = harness::plan(&[1 | 1 << 3, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
    let data = b"a,0\r\n\"x,1\ny,0\r\n\",1\r\n5\" pipe,0\r\rbad\n\"\"\"\n\",0\nlast,1".repeat(2);
    let kernel = Kernel::available()[0];
    let expected = harness::outcome(&plan, &data, kernel, data.len(), 1);
    assert!(expected.contains("[5, 3, 0, 0, 3]"), "{expected}");
    for block_size in 1..data.len() {
        for threads in [1, 2, 7] {
            assert_eq!(harness::outcome(&plan, &data, kernel, block_size, threads), expected);
        }
    }
}

#[test]
fn mulberry32_matches_javascript() {
    let mut random = Mulberry32::new(42);
    assert_eq!([random.draw(), random.draw()], [2_581_720_956, 1_925_393_290]);
    assert_eq!(Mulberry32::new(42).peek(9_999_999), 3_441_485_890);
}
