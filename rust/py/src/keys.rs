//! The binding of keys and of `gather`. `amlfast/engine/pure/keys.py` documents the interface.

use std::ops::AddAssign;

use amlfast_core::Cells;
use pyo3::buffer::{Element, PyBuffer};
use pyo3::exceptions::{PyIndexError, PyTypeError};
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::PyMemoryView;

use crate::detached;
use crate::records::{Data, view};

type Columns = Vec<(PyBackedStr, PyBackedBytes)>;

fn cells(columns: &Columns) -> Vec<Cells<'_>> {
    let each = columns.iter().map(|(reading, data)| match &**reading {
        "text" => Cells::Texts(data),
        "code" => Cells::Codes(data),
        _ => Cells::Words(data),
    });
    each.collect()
}

#[pyfunction]
pub fn hash_keys(py: Python, columns: Columns, rows: usize) -> PyResult<Vec<u8>> {
    detached(py, || Ok(amlfast_core::hash_keys(&cells(&columns), rows)))
}

#[pyfunction]
pub fn pack_keys(py: Python, columns: Columns, tags: &[u8]) -> PyResult<Vec<Vec<u8>>> {
    detached(py, || Ok(amlfast_core::pack_keys(&cells(&columns), tags)))
}

#[pyfunction]
pub fn gather(py: Python, data: Data, ends: &[u8], rows: &[u8], ending: &[u8]) -> PyResult<Vec<u8>> {
    detached(py, || Ok(amlfast_core::gather(&data, ends, rows, ending)))
}

#[pyfunction]
pub fn spell_texts(py: Python, data: &[u8], ends: &[u8]) -> PyResult<Vec<u8>> {
    detached(py, || Ok(amlfast_core::spell_texts(data, ends)))
}

#[pyfunction]
pub fn spell_integers(py: Python, values: &[u8]) -> PyResult<Vec<u8>> {
    detached(py, || Ok(amlfast_core::spell_integers(values)))
}

#[pyfunction]
pub fn search(py: Python<'_>, values: Data, wanted: Data) -> PyResult<Bound<'_, PyMemoryView>> {
    view(py, detached(py, || Ok(amlfast_core::search(&values, &wanted)))?)
}

#[pyfunction]
pub fn add_at(totals: &Bound<PyAny>, cells: Data, weights: Option<Data>) -> PyResult<()> {
    match weights {
        Some(weights) => add(totals, &cells, weights.as_chunks().0.iter().copied().map(f64::from_ne_bytes)),
        None => add(totals, &cells, std::iter::repeat(1u32)),
    }
}

fn add<T: Element + AddAssign>(
    totals: &Bound<PyAny>,
    cells: &[u8],
    weights: impl Iterator<Item = T>,
) -> PyResult<()> {
    let buffer = PyBuffer::<T>::get(totals)?;
    let totals = buffer.as_slice_ptr().filter(|_| !buffer.readonly());
    let mut totals = totals.ok_or_else(|| PyTypeError::new_err("totals must be a writable array"))?;
    // SAFETY: the buffer is writable and lives to the end. Its owner waits for this call, and has not given
    // it as the cells or the weights.
    let totals = unsafe { totals.as_mut() };
    for (&cell, weight) in cells.as_chunks().0.iter().zip(weights) {
        let total = totals.get_mut(u64::from_ne_bytes(cell) as usize);
        *total.ok_or_else(|| PyIndexError::new_err("no such cell"))? += weight;
    }
    Ok(())
}

#[pyclass]
pub struct KeyIndex(amlfast_core::KeyIndex);

#[pymethods]
impl KeyIndex {
    #[new]
    fn new() -> Self {
        Self(amlfast_core::KeyIndex::default())
    }

    fn __len__(&self) -> usize {
        self.0.count()
    }

    fn number(&mut self, py: Python, parts: Vec<PyBackedBytes>, learn: bool) -> PyResult<(Vec<u8>, Vec<u8>)> {
        let parts: Vec<_> = parts.iter().map(|part| &part[..]).collect();
        detached(py, || Ok(self.0.number(&parts, learn)))
    }
}
