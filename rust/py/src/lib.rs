//! The Python binding of `amlfast-core`. `amlfast/engine/pure/scan.py` documents the interface.

mod census;
mod draw;
mod keys;
mod plan;
mod records;
mod reserve;

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use amlfast_core::{
    Batch, Batcher, Error, Findings, HostError, Input, Kernel, Position, Reading, Rejected, Reservoirs,
    Stratifier, Trace, Wanted,
};
use bytemuck::cast_slice;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyIterator;

pyo3::import_exception!(amlfast.engine.protocol, Fault);

fn raise(error: Error) -> PyErr {
    match error {
        Error::Fault { fault, line } => Fault::new_err((fault.name(), line)),
        Error::Io(error) => error.into(),
        Error::Host(error) => *error.downcast().expect("the callbacks fail only with Python errors"),
        Error::Panic => Fault::new_err(("bug", 0)),
    }
}

/// Runs `job` without the GIL. Not even a panic leaves it as anything but a Python error.
fn detached<T: Send>(py: Python, job: impl FnOnce() -> Result<T, Error> + Send) -> PyResult<T> {
    let memory = reserve::Watch::start()?;
    let result = py.detach(|| catch_unwind(AssertUnwindSafe(job)));
    memory.check()?;
    result.unwrap_or(Err(Error::Panic)).map_err(raise)
}

fn call_python(call: impl FnOnce(Python) -> PyResult<()>) -> Result<(), HostError> {
    Ok(Python::attach(call)?)
}

type Causes = Vec<(&'static str, Option<usize>, Option<u8>, u64)>;

#[pyclass]
struct Scan(amlfast_core::Scan);

#[pymethods]
impl Scan {
    #[new]
    fn new(
        draw: Option<Bound<PyAny>>,
        examples: usize,
        threads: usize,
        block_size: usize,
        kernel: &str,
    ) -> PyResult<Self> {
        let kernel = Kernel::named(kernel).ok_or_else(|| PyValueError::new_err("unknown kernel"))?;
        let reservoirs = draw.as_ref().map(draw::draw).transpose()?.map(Reservoirs::new);
        let findings = Findings { examples, reservoirs, ..Findings::default() };
        Ok(Self(amlfast_core::Scan { threads, block_size, kernel, findings }))
    }

    #[expect(clippy::too_many_arguments, reason = "it mirrors the twin's signature")]
    fn read(
        &mut self,
        plan: &Bound<PyAny>,
        chunks: Py<PyIterator>,
        file: Option<(PathBuf, u64)>,
        start: (u64, u64, u32),
        at_end: bool,
        on_rejects: Py<PyAny>,
        tick: Py<PyAny>,
    ) -> PyResult<(u64, u64, u32, Causes)> {
        let (py, plan) = (plan.py(), plan::plan(plan)?);
        let from = Position { offset: start.0, line: start.1, crc: start.2 };
        // Python takes seconds over a block of short rejected rows, and Ctrl-C must not wait for that.
        let stopped = AtomicBool::new(false);
        let sink = |rows: &[Rejected]| {
            rows.chunks(64).take_while(|_| !stopped.load(Relaxed)).try_for_each(|rows| {
                let rows =
                    rows.iter().map(|row| (row.id, row.line, row.column, row.reason.name(), row.record));
                call_python(|py| on_rejects.call1(py, (rows.collect::<Vec<_>>(),)).map(drop))
            })
        };
        let mut fill = |buffer: &mut Vec<u8>| {
            call_python(|py| {
                if let Some(chunk) = chunks.bind(py).clone().next() {
                    buffer.extend_from_slice(chunk?.extract()?);
                }
                Ok(())
            })
            .inspect_err(|_| stopped.store(true, Relaxed))
        };
        let memory = reserve::Watch::start()?;
        let mut tick = |done| {
            call_python(|py| {
                memory.check()?;
                py.check_signals()?;
                tick.call1(py, (done,)).map(drop)
            })
            .inspect_err(|_| stopped.store(true, Relaxed))
        };
        let scan = || match file {
            Some((path, size)) => {
                self.0.read(&plan, Input::File(&File::open(path)?, size), from, at_end, &sink, &mut tick)
            }
            None => self.0.read(&plan, Input::Stream(&mut fill), from, at_end, &sink, &mut tick),
        };
        let end = detached(py, scan)?;
        let causes = std::mem::take(&mut self.0.findings.causes).into_iter();
        let causes = causes.map(|((reason, column, class), count)| {
            (reason.name(), column, class.map(|class| class as u8), count)
        });
        Ok((end.offset, end.line, end.crc, causes.collect()))
    }

    fn hand_out(
        &mut self,
        rows: usize,
        bytes: usize,
        take: Py<PyAny>,
        plan: &Bound<PyAny>,
        wanted: Vec<(usize, String)>,
    ) -> PyResult<()> {
        let sink = move |batch: Batch| {
            call_python(|py| {
                let (ends, ids): (&[u8], &[u8]) = (cast_slice(&batch.ends), cast_slice(&batch.ids));
                let (data, read) = (records::view(py, batch.data)?, (!batch.maybe_non_ascii, batch.columns));
                take.call1(py, (batch.number, data, ends, ids, &batch.verdicts[..], read)).map(drop)
            })
        };
        let wanted = Wanted { plan: plan::plan(plan)?, columns: readings(wanted)? };
        self.0.findings.batcher = Some(Batcher::new(rows, bytes, wanted, Arc::new(sink)));
        Ok(())
    }

    fn stratify(&mut self, assign: Py<PyAny>, asks_positives: bool) {
        let ask = move |batch: &Batch| {
            let (ends, ids): (&[u8], &[u8]) = (cast_slice(&batch.ends), cast_slice(&batch.ids));
            let fields = (&batch.data[..], ends, ids, &batch.verdicts[..]);
            Ok(Python::attach(|py| PyResult::Ok(draw::strata(assign.bind(py).call1(fields)?.extract()?)))?)
        };
        self.0.findings.stratifier = Some(Stratifier::new(Box::new(ask), asks_positives));
    }

    fn keep_trace(&mut self) {
        self.0.findings.trace = Some(Trace::default());
    }

    fn trace(&mut self) -> (Vec<u8>, Vec<u8>, Vec<u8>) {
        let trace = self.0.findings.trace.take().unwrap_or_default();
        (trace.verdicts, cast_slice(&trace.strata).to_vec(), cast_slice(&trace.marks).to_vec())
    }

    fn replay(&mut self, py: Python, verdicts: &[u8], strata: &[u8]) -> PyResult<Vec<u8>> {
        let wins = detached(py, || self.0.findings.replay(verdicts, &draw::strata(strata)))?;
        Ok(cast_slice(&wins).to_vec())
    }

    #[getter]
    fn counts(&self) -> [u64; 5] {
        self.0.findings.counts
    }

    fn finish<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let winners = detached(py, || Ok(self.0.findings.reservoirs.take().map(Reservoirs::finish)))?;
        winners.map(|winners| draw::winners(py, winners)).transpose()
    }
}

fn reading(name: &str) -> PyResult<Reading> {
    match name {
        "number" => Ok(Reading::Number),
        "moment" => Ok(Reading::Moment),
        "hash" => Ok(Reading::Hash),
        "code" => Ok(Reading::Code),
        "text" => Ok(Reading::Text),
        other => Err(PyValueError::new_err(format!("unknown reading: {other}"))),
    }
}

fn readings(wanted: Vec<(usize, String)>) -> PyResult<Vec<(usize, Reading)>> {
    wanted.into_iter().map(|(index, name)| Ok((index, reading(&name)?))).collect()
}

#[pyfunction]
fn columns(
    plan: &Bound<PyAny>,
    data: records::Data,
    rows: usize,
    wanted: Vec<(usize, String)>,
) -> PyResult<Vec<Vec<u8>>> {
    let (py, plan) = (plan.py(), plan::plan(plan)?);
    let wanted = readings(wanted)?;
    detached(py, || Ok(amlfast_core::columns(&plan, &data, rows, &wanted)))
}

#[pyfunction]
fn kernels() -> Vec<&'static str> {
    Kernel::available().iter().map(|kernel| kernel.name).collect()
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::keys::{KeyIndex, add_at, gather, hash_keys, pack_keys, search, spell_integers, spell_texts};
    #[pymodule_export]
    use super::{Scan, census::Census, columns, kernels};
}
