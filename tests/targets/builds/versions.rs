// Keeps 12,345 bytes, under a name whose hash differs from build to build.
extern "C" {
    fn malloc(size: usize) -> *mut u8;
}

static mut KEPT: *mut u8 = std::ptr::null_mut();

#[inline(never)]
fn keeper() {
    unsafe { std::ptr::write_volatile(std::ptr::addr_of_mut!(KEPT), malloc(12345)) }
}

fn main() {
    keeper();
    unsafe { std::ptr::write_volatile(std::ptr::addr_of_mut!(KEPT), std::ptr::null_mut()) }
}
