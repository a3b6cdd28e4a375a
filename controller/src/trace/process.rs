//! Reads the registers, mappings and memory of a waiting thread through /proc.

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::os::Pid;
use crate::text;

const MAX_READ_LEN: u64 = 1 << 20;
const DELETED: &[u8] = b" (deleted)";

pub struct Thread {
    pub tid: Pid,
    memory: File,
}

/// One line of `/proc/PID/maps`.
#[derive(Clone)]
pub struct Mapping {
    pub range: Range<u64>,
    pub is_code: bool,
    pub offset: u64,
    /// A file's path, a name such as `[stack]`, or nothing.
    pub name: PathBuf,
}

pub fn parse_hex(digits: &[u8]) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(digits).ok()?.trim_start_matches("0x"), 16).ok()
}

impl Mapping {
    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut ends = fields.next()?.split(|&byte| byte == b'-').map(parse_hex);
        Some(Self {
            range: ends.next()??..ends.next()??,
            is_code: fields.next()?.contains(&b'x'),
            offset: parse_hex(fields.next()?)?,
            name: text::path(fields.nth(2).unwrap_or_default().trim_ascii_start()).to_owned(),
        })
    }

    pub fn is_main_stack(&self) -> bool {
        self.name == Path::new("[stack]")
    }

    pub fn find(mappings: &[Self], address: u64) -> Option<&Self> {
        let candidate = mappings.get(mappings.partition_point(|mapping| mapping.range.end <= address));
        candidate.filter(|mapping| mapping.range.contains(&address))
    }
}

impl Thread {
    pub fn open(tid: Pid) -> Option<Self> {
        Some(Self { tid, memory: File::open(format!("/proc/{tid}/mem")).ok()? })
    }

    pub fn proc_path(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.tid).into()
    }

    /// The program counter and the stack pointer. /proc shows no other register that unwinding needs.
    pub fn position(&self) -> Option<(u64, u64)> {
        // The thread's request can reach the controller before the thread is asleep, so retry with a growing delay.
        for attempt in 0..15 {
            let line = fs::read(self.proc_path("syscall")).ok()?;
            if !line.starts_with(b"running") {
                let mut words = line.trim_ascii().rsplit(|&byte| byte == b' ').map(parse_hex);
                return Some((words.next()??, words.next()??));
            }
            std::thread::sleep(Duration::from_micros(20 << attempt));
        }
        None
    }

    pub fn mappings(&self) -> Vec<Mapping> {
        let lines = fs::read(self.proc_path("maps")).unwrap_or_default();
        lines.split(|&byte| byte == b'\n').filter_map(Mapping::parse).collect()
    }

    /// A path by which the controller can open a mapped file.
    pub fn file_of(&self, mapping: &Mapping) -> Option<PathBuf> {
        // A deleted file can still be opened if it is the executable.
        if text::bytes(&mapping.name).ends_with(DELETED) {
            return Some(self.proc_path("exe")).filter(|link| link.read_link().is_ok_and(|path| path == mapping.name));
        }
        Some(self.proc_path("root").join(mapping.name.strip_prefix("/").ok()?))
    }

    pub fn array<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.memory.read_exact_at(&mut bytes, address).ok().map(|()| bytes)
    }

    pub fn bytes(&self, address: u64, len: u64) -> Option<Vec<u8>> {
        if len > MAX_READ_LEN {
            return None;
        }
        let mut bytes = vec![0; len as usize];
        self.memory.read_exact_at(&mut bytes, address).ok().map(|()| bytes)
    }

    pub fn word(&self, base: u64, offset: u64) -> Option<u64> {
        self.array(base.checked_add(offset)?).map(u64::from_ne_bytes)
    }

    pub fn int(&self, base: u64, offset: u64) -> Option<i32> {
        self.array(base.checked_add(offset)?).map(i32::from_ne_bytes)
    }

    pub fn words(&self, address: u64, count: u64) -> Option<Vec<u64>> {
        let bytes = self.bytes(address, count.checked_mul(8)?)?;
        Some(bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect())
    }
}
