//! Moves Java's `user.home` into a throwaway home. The JVM ignores `HOME`, and asks the password database. An option in
//! `JAVA_TOOL_OPTIONS` would do too, but then every JVM would print a line about it, which tests can see.

use testfence_policy::table::feature;

use crate::{runs, variables};

hooks! {
    fn getpwuid (user: libc::uid_t) -> *mut libc::passwd {
        let home = variables::initial_value(b"HOME").filter(|home| home.starts_with(b"/"));
        let moves = runs::any_has_feature(feature::ISOLATED) && user == libc::getuid() && is_jvm();
        let entry = real!();
        if let (true, Some(home), Some(entry)) = (moves, home, entry.as_mut()) {
            // The value is the end of a C string that is never freed.
            entry.pw_dir = home.as_ptr().cast_mut().cast();
        }
        entry
    }
}

fn is_jvm() -> bool {
    // SAFETY: the name is a C string. `dlerror` clears the error that a failed look-up leaves for this thread.
    unsafe {
        let is_found = !libc::dlsym(libc::RTLD_DEFAULT, c"JNI_CreateJavaVM".as_ptr()).is_null();
        libc::dlerror();
        is_found
    }
}
