//! The records of a batch, lent to Python and back without a copy.

use std::ffi::c_int;
use std::ops::Deref;

use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyMemoryView;

#[pyclass(frozen)]
struct Owner(Vec<u8>);

#[pymethods]
impl Owner {
    unsafe fn __getbuffer__(this: Bound<Self>, view: *mut ffi::Py_buffer, flags: c_int) -> PyResult<()> {
        let data = &this.get().0;
        let (start, len) = (data.as_ptr().cast_mut().cast(), data.len() as ffi::Py_ssize_t);
        // SAFETY: Python gives a view to fill. It is read-only, and keeps the frozen owner alive.
        match unsafe { ffi::PyBuffer_FillInfo(view, this.as_ptr(), start, len, 1, flags) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(this.py())),
        }
    }
}

/// A read-only `memoryview` that owns `data`.
pub fn view(py: Python, data: Vec<u8>) -> PyResult<Bound<PyMemoryView>> {
    PyMemoryView::from(Bound::new(py, Owner(data))?.as_any())
}

/// The content of `bytes`, of a `view`, or of a read-only view of an array that the caller owns.
pub struct Data(PyBuffer<u8>);

impl FromPyObject<'_, '_> for Data {
    type Error = PyErr;

    fn extract(given: Borrowed<PyAny>) -> PyResult<Self> {
        let buffer = PyBuffer::get(&given)?;
        if buffer.readonly() && buffer.is_c_contiguous() {
            Ok(Self(buffer))
        } else {
            Err(PyTypeError::new_err("records must be read-only bytes"))
        }
    }
}

impl Deref for Data {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self.0.len_bytes() {
            0 => &[],
            // SAFETY: the buffer is contiguous, and lives as long as `self`. It is of `bytes`, of an
            // `Owner`, or of an array whose owner waits for the call, so nothing writes to it.
            len => unsafe { std::slice::from_raw_parts(self.0.buf_ptr().cast(), len) },
        }
    }
}
