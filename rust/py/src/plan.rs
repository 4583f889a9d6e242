//! Reads `amlfast.engine.plan.Plan` into its Rust form.

use amlfast_core::{Column, Hint, Kind, Moment, Plan, Reading, Verdict};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyFloat;

macro_rules! field {
    ($object:expr, $name:ident) => {
        $object.getattr(pyo3::intern!($object.py(), stringify!($name)))?.extract()?
    };
}

fn column(object: &Bound<PyAny>) -> PyResult<Column> {
    let kind: String = field!(object, kind);
    let kind = match kind.as_str() {
        "text" => Kind::Text,
        "digits" => Kind::Digits,
        "integer" => Kind::Integer,
        "number" => Kind::Number,
        "date" => Kind::Date,
        "time" => Kind::Time,
        "datetime" => Kind::DateTime,
        "boolean" => Kind::Boolean,
        "label" => Kind::Label,
        other => return Err(PyValueError::new_err(format!("unknown kind of column: {other}"))),
    };
    Ok(Column {
        kind,
        required: field!(object, required),
        minimum: field!(object, minimum),
        maximum: field!(object, maximum),
        min_length: field!(object, min_length),
        max_length: field!(object, max_length),
        choices: field!(object, choices),
        symbols: field!(object, symbols),
        whole_bounds: [whole(field!(object, minimum)), whole(field!(object, maximum))],
        zero_fraction: field!(object, zero_fraction),
        bare_dates: field!(object, bare_dates),
        pattern: field!(object, pattern),
        missing: field!(object, missing),
    })
}

/// A bound as an integer. An `int` is taken exactly.
fn whole(bound: Option<Bound<PyAny>>) -> Option<i128> {
    let bound = bound?;
    bound.extract().or_else(|_| bound.extract().map(|float: f64| float as i128)).ok()
}

fn moment(object: Option<Bound<PyAny>>) -> PyResult<Option<Moment>> {
    let read = |object: Bound<PyAny>| match object.is_instance_of::<PyFloat>() {
        true => object.extract().map(Moment::Number),
        false => object.extract().map(Moment::Micros),
    };
    object.map(read).transpose()
}

fn hint((column, reading, edges, texts): (usize, String, Vec<f64>, Vec<String>)) -> PyResult<Hint> {
    let reading = if reading == "hash" { Reading::Written } else { crate::reading(&reading)? };
    Ok(Hint { column, reading, edges, texts })
}

pub fn plan(object: &Bound<PyAny>) -> PyResult<Plan> {
    let columns: Vec<Bound<PyAny>> = field!(object, columns);
    let (delimiter, decimal): (char, char) = (field!(object, delimiter), field!(object, decimal));
    let header: String = field!(object, header);
    let (escape, marks): (String, String) = (field!(object, escape), field!(object, unsettled_marks));
    let hints: Vec<_> = field!(object, hints);
    let verdict: usize = field!(object, verdict);
    let verdicts = [Verdict::Negative, Verdict::Positive, Verdict::Unlabelled, Verdict::Outside];
    Ok(Plan {
        escape: escape.bytes().next(),
        unsettled_marks: marks.into_bytes(),
        verdict: *verdicts.get(verdict).ok_or_else(|| PyValueError::new_err("unknown verdict"))?,
        delimiter: delimiter as u8,
        columns: columns.iter().map(column).collect::<PyResult<_>>()?,
        trailing: field!(object, trailing),
        label: field!(object, label),
        labels: field!(object, labels),
        missing: field!(object, missing),
        decimal: decimal as u8,
        thousands: field!(object, thousands),
        dayfirst: field!(object, dayfirst),
        time: field!(object, time),
        since: moment(field!(object, since))?,
        until: moment(field!(object, until))?,
        header: header.into_bytes(),
        max_record: field!(object, max_record),
        watch: field!(object, watch),
        watched: field!(object, watched),
        hints: hints.into_iter().map(hint).collect::<PyResult<_>>()?,
    })
}
