#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The default is a second, for which the memory of a commit would stay beside that of the next.
const FREED_MEMORY_STAYS_MS: std::ffi::c_long = 10;

fn main() -> std::process::ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, FREED_MEMORY_STAYS_MS);
    stockd::main()
}
