//! The instruction sets that this CPU offers, by name, so that tests can force each one.

use fearless_simd::Level;

#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    pub name: &'static str,
    /// `None` sends every row to the scalar checker.
    pub(crate) level: Option<Level>,
}

impl Kernel {
    /// Fastest first. The last is always `scalar`.
    pub fn available() -> Vec<Self> {
        let best = Level::new();
        let levels = cfg_select! {
            any(target_arch = "x86", target_arch = "x86_64") => [
                ("avx512", best.as_avx512().map(Level::Avx512)),
                ("avx2", best.as_avx2().map(Level::Avx2)),
                ("sse4.2", best.as_sse4_2().map(Level::Sse4_2)),
                ("sse2", best.as_sse2().map(Level::Sse2)),
            ],
            target_arch = "aarch64" => [("neon", best.as_neon().map(Level::Neon))],
            _ => [("portable", Some(best))],
        };

        let vector = levels.into_iter().filter(|(_, level)| level.is_some());
        vector.chain([("scalar", None)]).map(|(name, level)| Self { name, level }).collect()
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::available().into_iter().find(|kernel| kernel.name == name)
    }
}
