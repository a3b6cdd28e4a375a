//! `#!` lines, read as the macOS kernel reads them.

/// The kernel looks no further than this.
pub const SHEBANG_LEN: usize = 512;

/// An interpreter and its arguments. Unlike Linux, macOS makes an argument of each word.
pub struct Shebang<'a> {
    line: &'a [u8],
}

impl<'a> Shebang<'a> {
    /// `None` if the kernel would not run a file that starts with `head`. Each word gets a NUL after
    /// it, in place, so that it is also a C string.
    pub fn parse(head: &'a mut [u8]) -> Option<Self> {
        let [b'#', b'!', rest @ ..] = head else { return None };
        let end = rest.iter().take(SHEBANG_LEN - 2).position(|byte| matches!(byte, b'\n' | b'#'))?;
        let line = rest.get_mut(..=end)?;
        line.iter_mut().filter(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'#')).for_each(|byte| *byte = 0);
        let shebang = Self { line };
        shebang.words().next().is_some().then_some(shebang)
    }

    pub fn words(&self) -> impl Iterator<Item = &'a [u8]> + Clone + use<'a> {
        self.line.split(|&byte| byte == 0).filter(|word| !word.is_empty())
    }

    pub fn interpreter(&self) -> &'a [u8] {
        self.words().next().unwrap_or_default()
    }
}
