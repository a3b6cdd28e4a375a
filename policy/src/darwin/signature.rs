//! Reads the parts of a code signature that decide whether a library can be inserted. The numbers are those of
//! `cs_blobs.h` in XNU.

use super::image::{ReadAt, big_endian, read};

const EMBEDDED_SIGNATURE: u32 = 0xfade_0cc0;
const CODE_DIRECTORY_SLOT: u32 = 0;
const ENTITLEMENTS_SLOT: u32 = 5;
const MAX_SLOTS: u32 = 32;
const FLAGS: usize = 12;
const PLATFORM: usize = 38;

const RESTRICT: u32 = 0x800;
const REQUIRE_LIBRARY_VALIDATION: u32 = 0x2000;
const HARDENED_RUNTIME: u32 = 0x1_0000;

/// A hardened program needs both.
const REQUIRED_ENTITLEMENTS: [&[u8]; 2] = [
    b"com.apple.security.cs.allow-dyld-environment-variables</key>",
    b"com.apple.security.cs.disable-library-validation</key>",
];

/// The starts of the entitlements that only lift a limit of the hardened runtime, such as the one on a JIT compiler. A
/// program without that runtime has no such limits.
const EXCEPTIONS_TO_HARDENING: [&[u8]; 6] = [
    b"com.apple.security.cs.allow-",
    b"com.apple.security.cs.disable-",
    b"com.apple.security.get-task-allow",
    b"com.apple.security.automation.apple-events",
    b"com.apple.security.device.",
    b"com.apple.security.personal-information.",
];

#[derive(Clone, Copy, Default)]
pub struct Signature {
    pub is_platform: bool,
    flags: u32,
    /// Where their property list starts.
    entitlements: Option<u64>,
}

impl Signature {
    pub fn read(start: u64, read_at: ReadAt) -> Option<Self> {
        let head: [u8; 12] = read(read_at, start);
        if big_endian(&head, 0) != EMBEDDED_SIGNATURE {
            return None;
        }
        let count = big_endian(&head, 8);
        let mut signature = Self::default();
        for index in 0..count.min(MAX_SLOTS) {
            let slot: [u8; 8] = read(read_at, start + 12 + 8 * u64::from(index));
            let blob = start + u64::from(big_endian(&slot, 4));
            match big_endian(&slot, 0) {
                CODE_DIRECTORY_SLOT => {
                    let directory: [u8; PLATFORM + 1] = read(read_at, blob);
                    (signature.flags, signature.is_platform) =
                        (big_endian(&directory, FLAGS), directory[PLATFORM] != 0);
                }
                ENTITLEMENTS_SLOT => signature.entitlements = Some(blob),
                _ => {}
            }
        }
        Some(signature)
    }

    pub fn allows_inserted_libraries(self, read_at: ReadAt) -> bool {
        self.flags & (RESTRICT | REQUIRE_LIBRARY_VALIDATION) == 0
            && (self.flags & HARDENED_RUNTIME == 0
                || REQUIRED_ENTITLEMENTS.iter().all(|key| self.has_entitlement(key, read_at)))
    }

    /// Whether it is entitled to more than an ordinary program may do, as for virtual machines or a group of the keychain.
    pub fn needs_its_entitlements(self, read_at: ReadAt) -> bool {
        self.any_key(read_at, &|text| !EXCEPTIONS_TO_HARDENING.iter().any(|start| text.starts_with(start)))
    }

    fn has_entitlement(self, key: &[u8], read_at: ReadAt) -> bool {
        self.any_key(read_at, &|text| {
            text.strip_prefix(key).is_some_and(|value| value.trim_ascii_start().starts_with(b"<true"))
        })
    }

    /// Tests the text that follows each `<key>` of the entitlements. It reads in overlapping pieces, since the shim has
    /// little stack.
    fn any_key(self, read_at: ReadAt, test: &dyn Fn(&[u8]) -> bool) -> bool {
        const STEP: usize = 128;
        const MAX_LEN: u32 = 64 * 1024;
        let Some(start) = self.entitlements else { return false };
        let len = big_endian(&read::<8>(read_at, start), 4).min(MAX_LEN) as usize;
        (0..len).step_by(STEP).any(|offset| {
            let piece: [u8; 2 * STEP] = read(read_at, start + offset as u64);
            (0..STEP.min(len - offset)).filter_map(|at| piece[at..].strip_prefix(b"<key>")).any(test)
        })
    }
}
