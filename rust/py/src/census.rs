//! The binding of `Census`. `amlfast/engine/pure/census.py` documents the interface.

use amlfast_core::census::{self, Counts, Example, Records, Sizes, Values};
use amlfast_core::columns;
use bytemuck::{cast_slice, pod_collect_to_vec};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use crate::records::Data;
use crate::{detached, plan, reading};

type Bytes<'py> = Bound<'py, PyBytes>;
type Sums<'py> = (Bytes<'py>, Vec<usize>, Bytes<'py>, Vec<Vec<u8>>);
type Counted = (Vec<Vec<u8>>, u32, Vec<u8>, Vec<u8>);

#[derive(FromPyObject)]
enum Cells<'py> {
    Records(Data, PyBackedBytes),
    Columns(Vec<PyBackedBytes>, Bound<'py, PyAny>),
}

#[pyclass]
pub struct Census(census::Census);

#[pymethods]
impl Census {
    #[new]
    fn new(values: usize, buckets: usize, register_bits: u32, table_bits: u32) -> Self {
        Self(census::Census::new(Sizes { values, buckets, register_bits, table_bits }))
    }

    fn add<'py>(
        &mut self,
        plan: &Bound<'py, PyAny>,
        subjects: Vec<(usize, String, bool)>,
        most_paired: usize,
        wanted: Vec<usize>,
        rows: (Cells<'py>, Bytes, usize),
    ) -> PyResult<Sums<'py>> {
        let (py, plan) = (plan.py(), plan::plan(plan)?);
        let typed = |(index, name, numeric): (usize, String, bool)| Ok((index, reading(&name)?, numeric));
        let subjects = subjects.into_iter().map(typed).collect::<PyResult<Vec<_>>>()?;
        let (verdicts, tag) = (rows.1.as_bytes(), rows.2);
        let count = |census: &mut census::Census, arrays: &[&[u8]]| {
            let cells: Vec<_> = wanted.iter().map(|&place| arrays[place].to_vec()).collect();
            (census.add(&subjects, most_paired, arrays, verdicts), cells)
        };
        let (sums, cells) = match rows.0 {
            Cells::Records(data, ends) => detached(py, || {
                let arrays = columns(&plan, &data, verdicts.len(), &census::readings(&subjects));
                let arrays: Vec<_> = arrays.iter().map(Vec::as_slice).collect();
                let ((sums, needed), cells) = count(&mut self.0, &arrays);
                let records = Records { data: &data, ends: &pod_collect_to_vec(&ends), rows: None, tag };
                self.0.keep(&plan, &subjects, needed, &records);
                Ok((sums, cells))
            })?,
            Cells::Columns(arrays, records_of) => {
                let arrays: Vec<_> = arrays.iter().map(|array| &array[..]).collect();
                let ((sums, needed), cells) = detached(py, || Ok(count(&mut self.0, &arrays)))?;
                let rows = needed.rows();
                if !rows.is_empty() {
                    let (data, ends): (Data, PyBackedBytes) =
                        records_of.call1((cast_slice::<u32, u8>(&rows),))?.extract()?;
                    let records =
                        Records { data: &data, ends: &pod_collect_to_vec(&ends), rows: Some(&rows), tag };
                    detached(py, || {
                        self.0.keep(&plan, &subjects, needed, &records);
                        Ok(())
                    })?;
                }
                (sums, cells)
            }
        };
        let moments = PyBytes::new(py, cast_slice(sums.moments.as_flattened().as_flattened()));
        Ok((moments, sums.paired, PyBytes::new(py, cast_slice(&sums.pairs)), cells))
    }

    fn counts(&self) -> Vec<Counted> {
        self.0.counts.iter().flatten().map(|counts| counted(counts, self.0.sizes)).collect()
    }

    fn examples(&self) -> [Vec<(u64, Example)>; 3] {
        self.0.examples.clone().map(Vec::from_iter)
    }
}

fn counted(counts: &Counts, sizes: Sizes) -> Counted {
    let tally = match &counts.values {
        Values::Exact(counter) => {
            let (keys, rows) = counter.in_order();
            let names: Vec<_> = keys.iter().filter_map(|key| Some(&counts.names.get(key)?[..])).collect();
            vec![cast_slice(&keys).into(), cast_slice(&rows).into(), names.join(&0xFF)]
        }
        Values::Sketch(registers, tables) => vec![registers.clone(), cast_slice(tables).into()],
    };
    let (shift, keys, rows) = counts.buckets.in_order(sizes.buckets);
    (tally, shift, cast_slice(&keys).into(), cast_slice(&rows).into())
}
