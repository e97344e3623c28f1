//! SHA-256 from Zig's library, for `main.c`.

const Sha256 = @import("std").crypto.hash.sha2.Sha256;

export fn sha256(bytes: [*]const u8, length: usize, digest: *[Sha256.digest_length]u8) void {
    Sha256.hash(bytes[0..length], digest, .{});
}
