// Allocates through Rust's system allocator.
use std::io::Read;

#[repr(align(256))]
struct Wide([u8; 512]);

static mut SINK: *const u8 = std::ptr::null();

fn keep(block: *const u8) {
    unsafe { std::ptr::write_volatile(std::ptr::addr_of_mut!(SINK), block) }
}

#[inline(never)]
fn leak_vector() {
    let mut items: Vec<u32> = Vec::with_capacity(10);
    keep(items.as_ptr().cast());
    items.reserve_exact(250);
    keep(items.leak().as_ptr().cast());
}

#[inline(never)]
fn leak_aligned() {
    keep(Box::leak(Box::new(Wide([1; 512]))).0.as_ptr());
}

#[inline(never)]
fn drop_zeroed() {
    keep(vec![0u8; 5000].as_ptr());
}

fn main() {
    println!("waiting");
    std::io::stdin().read_exact(&mut [0]).unwrap();
    for _ in 0..100 {
        leak_vector();
        leak_aligned();
        drop_zeroed();
    }
}
