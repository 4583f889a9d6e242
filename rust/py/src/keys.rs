//! The binding of keys and of `gather`. `amlfast/engine/pure/keys.py` documents the interface.

use amlfast_core::Cells;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};

use crate::detached;
use crate::records::Data;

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
pub fn search(py: Python, values: &[u8], wanted: &[u8]) -> PyResult<Vec<u8>> {
    detached(py, || Ok(amlfast_core::search(values, wanted)))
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
