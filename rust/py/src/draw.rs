//! What passes to and from the reservoirs. `amlfast/engine/protocol.py` documents it.

use amlfast_core::{CLASSES, Draw, Winners};
use bytemuck::cast_slice;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

const PART_BYTES: usize = 1 << 20;

pub fn draw(object: &Bound<PyAny>) -> PyResult<Draw> {
    let excluded = object.getattr("excluded")?;
    let excluded = excluded.extract::<&[u8]>()?.as_chunks().0;
    Ok(Draw {
        seed: object.getattr("seed")?.extract()?,
        capacity: object.getattr("capacity")?.extract()?,
        max_bytes: object.getattr("max_bytes")?.extract()?,
        balanced: object.getattr("balanced")?.extract()?,
        stratified: object.getattr("stratified")?.extract()?,
        excluded: excluded.iter().map(|&id| u64::from_ne_bytes(id)).collect(),
    })
}

pub fn strata(bytes: &[u8]) -> Vec<u16> {
    bytes.as_chunks().0.iter().map(|&number| u16::from_ne_bytes(number)).collect()
}

pub fn winners(py: Python, Winners { rows, order, seen, excluded }: Winners) -> PyResult<Bound<PyAny>> {
    let by_stratum = |counts: Vec<u64>| counts.as_chunks::<CLASSES>().0.to_vec();
    py.import("amlfast.engine.protocol")?.getattr("Winners")?.call1((
        moved(py, rows.data)?,
        cast_slice::<_, u8>(&rows.ends),
        cast_slice::<_, u8>(&rows.ids),
        rows.verdicts,
        cast_slice::<_, u8>(&order),
        by_stratum(seen),
        by_stratum(excluded),
    ))
}

/// `data` as Python's bytes, without ever holding it twice.
fn moved(py: Python, mut data: Vec<u8>) -> PyResult<Bound<PyAny>> {
    let file = py.import("io")?.call_method0("BytesIO")?;
    // A vector can give memory back only from its end.
    data.reverse();
    while !data.is_empty() {
        let start = data.len().saturating_sub(PART_BYTES);
        data[start..].reverse();
        file.call_method1("write", (PyBytes::new(py, &data[start..]),))?;
        data.truncate(start);
        data.shrink_to_fit();
    }
    file.call_method0("getvalue")
}
