//! Choosing the cheapest sound proof for each column, and grouping columns that share one.

use super::deposit::Pattern;
use super::grammar::Numeral;
use super::probe::{Probe, has_disguised_missing};
use crate::check::{self, Value, Verdict};
use crate::plan::{Column, Kind, Plan};

#[derive(Clone, Copy, PartialEq)]
pub enum Rule<'a> {
    Filled,
    Empty,
    /// With the texts that its cells may hold in place of a number.
    Numeral(Numeral, &'a [String]),
    Probe(&'a Column),
    Label,
    /// The part of a row's time with this index in `Plan::time`.
    Time(usize),
}

pub struct Group<'a> {
    pub rule: Rule<'a>,
    pub pattern: Pattern,
    /// Whether the group is the first column alone, whose fields start where the rows do.
    pub leads: bool,
    /// Whether a bare `0`, by far the commonest label or flag, leaves a row's verdict as it is.
    pub zero_passes: bool,
    pub probe: Probe<'a>,
    /// How many cells the probe got in the last window.
    pub probed: usize,
    /// For how many more windows the cells are taken not to be plain.
    pub unplain: u8,
}

/// `None` if any text will do.
fn rule_for(plan: &Plan, index: usize) -> Option<Rule<'_>> {
    let Some(column) = plan.columns.get(index) else {
        return Some(Rule::Empty);
    };
    if let Some(part) = plan.time.iter().position(|&part| part == index)
        && part < plan.deciding_parts()
    {
        return Some(Rule::Time(part));
    }
    let by_form = column.choices.is_empty()
        && (column.maximum, column.min_length, column.max_length) == (None, None, None)
        && column.minimum.is_none_or(|least| least == 0.0);
    let Column { kind, required, symbols, .. } = *column;
    Some(match kind {
        Kind::Label => Rule::Label,
        Kind::Text if by_form && !required => return None,
        Kind::Text if by_form && plan.missing_in(column).is_empty() => Rule::Filled,
        Kind::Digits | Kind::Integer | Kind::Number if by_form && !has_disguised_missing(plan, column) => {
            let number = kind != Kind::Digits;
            let kind = match kind {
                // Any fraction is then left to the checker, which knows those that are ambiguous.
                _ if number && plan.unsettled_marks.contains(&plan.decimal) => Kind::Digits,
                Kind::Digits if column.zero_fraction => Kind::Integer,
                _ => kind,
            };
            let (signed, symbols) = (number && column.minimum.is_none(), number && symbols);
            let missing = if required { &[] } else { plan.missing_in(column) };
            Rule::Numeral(Numeral { kind, required, signed, symbols }, missing)
        }
        _ => Rule::Probe(column),
    })
}

pub fn groups(plan: &Plan) -> Vec<Group<'_>> {
    let width = plan.columns.len() + plan.trailing;
    let rules: Vec<_> = (0..width).map(|index| rule_for(plan, index)).collect();
    let group = |rule, index: usize, member: &dyn Fn(usize) -> bool| {
        let column = &plan.columns[index.min(plan.columns.len() - 1)];
        Group {
            rule,
            pattern: Pattern::new(width, member),
            leads: index == 0 && !(1..width).any(member),
            zero_passes: match (rule, check::cell(b"0", column, plan)) {
                (Rule::Label, Ok(Value::Class(Verdict::Negative))) => true,
                (Rule::Probe(_), found) => found.is_ok() && column.kind == Kind::Boolean,
                _ => false,
            },
            probed: 0,
            unplain: 0,
            probe: Probe::new(plan, column),
        }
    };
    let mut groups: Vec<Group> = Vec::new();
    for (index, rule) in rules.iter().enumerate() {
        if let Some(rule) = *rule
            && groups.iter().all(|group| group.rule != rule)
        {
            groups.push(group(rule, index, &|other| rules[other] == Some(rule)));
        }
    }
    // A watch compares text. An integer that is spelled as `12.0` is doubted, and so not passed over.
    let digits = Numeral { kind: Kind::Digits, required: false, signed: true, symbols: false };
    let has_spellings = |column: &Column| column.kind == Kind::Integer || column.zero_fraction;
    for &index in plan.watch.iter().filter(|&&index| has_spellings(&plan.columns[index])) {
        groups.push(group(Rule::Numeral(digits, &[]), index, &|other| other == index));
    }
    groups
}
