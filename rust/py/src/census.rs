//! The binding of `census`. `amlfast/dataset/profiling/census.py` documents the interface.

use amlfast_core::{Census, Sizes};
use bytemuck::cast_slice;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::{detached, reading};

/// For each column and class, the bytes of some arrays.
type Counted = Vec<[Vec<Vec<u8>>; 3]>;

#[pyfunction]
pub fn census(
    py: Python,
    columns: Vec<(PyBackedBytes, String)>,
    verdicts: &[u8],
    sizes: Sizes,
    fingerprints: &[u8],
) -> PyResult<(Counted, Vec<u8>)> {
    let readings = columns.iter().map(|(_, name)| reading(name)).collect::<PyResult<Vec<_>>>()?;
    let arrays = |found| match found {
        Census::Exact(keys, counts, firsts) => {
            [keys, counts, firsts].map(|all| cast_slice(&all).to_vec()).into()
        }
        Census::Sketch(registers, tables) => vec![registers, cast_slice(&tables).to_vec()],
    };
    detached(py, || {
        let mut rows: Vec<_> =
            fingerprints.as_chunks().0.iter().map(|&row| u64::from_ne_bytes(row)).collect();
        let counted = (columns.iter().zip(readings))
            .map(|((cells, _), how)| amlfast_core::census(cells, how, verdicts, sizes, &mut rows).map(arrays))
            .collect();
        Ok((counted, cast_slice(&rows).to_vec()))
    })
}
