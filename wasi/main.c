// The body form of the code step as a WASI command. This file gives `contract.js` what JavaScript cannot do for itself.

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "quickjs.h"

static const char CONTRACT[] = {
#embed "contract.js"
    , 0};
static const char FRAME[] = {
#embed "../crates/leat-sandbox/src/javascript/frame.js"
    , 0};
static const char LOCALE[] = {
#embed "../crates/leat-sandbox/src/javascript/locale.js"
    , 0};
static const char REVIVE[] = {
#embed "../crates/leat-sandbox/src/javascript/revive.js"
    , 0};

enum {
    MAX_REQUEST_BYTES = 8 << 20,
    // What reading a request may take, before its own limit is known.
    READING_BYTES = 48 << 20,
    // The host's own stack ends before the module's does, so this is below the contract's ceiling.
    STACK_BYTES = 192 << 10,
    // Where the clock stands still, as on Cloudflare, this many polls count as a millisecond.
    POLLS_IN_A_MILLISECOND = 2,
};

void sha256(const char *bytes, size_t length, unsigned char digest[32]);

[[noreturn]] static void reply(const char *text, size_t length, bool is_success) {
    for (ssize_t written; length > 0 && (written = write(1, text, length)) > 0; length -= written) text += written;
    _Exit(write(1, "\n", 1) == 1 && is_success ? 0 : 1);
}

#define FAIL(type, message) \
    do { \
        static const char text[] = "{\"success\":false,\"error\":\"" message "\",\"error_type\":\"" type "\"}"; \
        reply(text, sizeof text - 1, false); \
    } while (0)

// QuickJS's own limit shows only as an exception that code could forge or swallow. This one keeps a record.
static struct { size_t used, limit; bool was_reached; } heap = {.limit = READING_BYTES};

static void *heap_realloc(void *, void *block, size_t size) {
    size_t kept = heap.used - malloc_usable_size(block);
    void *moved = kept <= heap.limit && size <= heap.limit - kept ? realloc(block, size) : NULL;
    if (moved) heap.used = kept + malloc_usable_size(moved);
    else heap.was_reached = true;
    return moved;
}

static void *heap_malloc(void *, size_t size) {
    return heap_realloc(NULL, NULL, size);
}

static void *heap_calloc(void *, size_t count, size_t size) {
    void *block = heap_malloc(NULL, size && count > SIZE_MAX / size ? SIZE_MAX : count * size);
    return block ? memset(block, 0, count * size) : NULL;
}

static void heap_free(void *, void *block) {
    heap.used -= malloc_usable_size(block);
    free(block);
}

static size_t heap_size_of(const void *block) {
    return malloc_usable_size((void *)block);
}

static struct { double start, allowed, polls; const char *reply; size_t length; } deadline;

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

// It replies and exits by itself, so that no `catch` can swallow the timeout.
static int on_interrupt(JSContext *, void *) {
    double elapsed = now_ms() - deadline.start;
    if ((elapsed > 0 ? elapsed : ++deadline.polls / POLLS_IN_A_MILLISECOND) >= deadline.allowed) {
        reply(deadline.reply, deadline.length, false);
    }
    return 0;
}

// QuickJS pads the arguments up to the number that a function declares.
#define HOST_FUNCTION(name) static JSValue name([[maybe_unused]] JSContext *context, JSValueConst, int, [[maybe_unused]] JSValueConst *arguments)

HOST_FUNCTION(host_evaluate) {
    size_t length;
    const char *source = JS_ToCStringLen(context, &length, arguments[0]);
    const char *file = JS_ToCString(context, arguments[1]);
    JSValue result = source && file ? JS_Eval(context, source, length, file, JS_EVAL_TYPE_GLOBAL) : JS_EXCEPTION;
    JS_FreeCString(context, source);
    JS_FreeCString(context, file);
    return result;
}

HOST_FUNCTION(host_begin) {
    uint32_t bytes;
    JS_ToFloat64(context, &deadline.allowed, arguments[0]);
    JS_ToUint32(context, &bytes, arguments[1]);
    deadline.reply = JS_ToCStringLen(context, &deadline.length, arguments[2]);
    deadline.start = now_ms();
    heap.limit = bytes;
    JS_SetInterruptHandler(JS_GetRuntime(context), on_interrupt, NULL);
    return JS_UNDEFINED;
}

HOST_FUNCTION(host_end) {
    // A built-in may have run past the deadline with no poll.
    if (deadline.reply) on_interrupt(context, NULL);
    heap.limit = heap.used + READING_BYTES;
    return JS_NewBool(context, heap.was_reached);
}

HOST_FUNCTION(host_settle) {
    JSContext *of_job;
    while (JS_PromiseState(context, arguments[0]) == JS_PROMISE_PENDING) {
        if (!JS_ExecutePendingJob(JS_GetRuntime(context), &of_job)) {
            return JS_Throw(context, JS_NewString(context, "the code returned a promise that never settles"));
        }
    }
    if (!JS_IsPromise(arguments[0])) return JS_DupValue(context, arguments[0]);
    JSValue result = JS_PromiseResult(context, arguments[0]);
    return JS_PromiseState(context, arguments[0]) == JS_PROMISE_REJECTED ? JS_Throw(context, result) : result;
}

HOST_FUNCTION(host_byte_length) {
    size_t length;
    const char *text = JS_ToCStringLen(context, &length, arguments[0]);
    JS_FreeCString(context, text);
    return text ? JS_NewFloat64(context, length) : JS_EXCEPTION;
}

HOST_FUNCTION(host_reply) {
    size_t length;
    const char *text = JS_ToCStringLen(context, &length, arguments[0]);
    if (!text) return JS_EXCEPTION;
    reply(text, length, JS_ToBool(context, arguments[1]));
}

HOST_FUNCTION(hex_digest) {
    size_t length;
    const char *text = JS_ToCStringLen(context, &length, arguments[0]);
    if (!text) return JS_EXCEPTION;
    unsigned char digest[32];
    sha256(text, length, digest);
    JS_FreeCString(context, text);
    char hex[64];
    for (int at = 0; at < 64; at++) hex[at] = "0123456789abcdef"[digest[at / 2] >> (at % 2 ? 0 : 4) & 15];
    return JS_NewStringLen(context, hex, sizeof hex);
}

static JSValue new_host(JSContext *context) {
    static const JSCFunctionListEntry sources[] = {
        JS_PROP_STRING_DEF("frame", FRAME, 0),
        JS_PROP_STRING_DEF("locale", LOCALE, 0),
        JS_PROP_STRING_DEF("revive", REVIVE, 0),
    };
    static const JSCFunctionListEntry members[] = {
        JS_CFUNC_DEF("evaluate", 2, host_evaluate),
        JS_CFUNC_DEF("begin", 3, host_begin),
        JS_CFUNC_DEF("end", 0, host_end),
        JS_CFUNC_DEF("settle", 1, host_settle),
        JS_CFUNC_DEF("byteLength", 1, host_byte_length),
        JS_CFUNC_DEF("reply", 2, host_reply),
        JS_OBJECT_DEF("sources", sources, sizeof sources / sizeof *sources, 0),
    };
    JSValue host = JS_NewObject(context);
    JS_SetPropertyFunctionList(context, host, members, sizeof members / sizeof *members);
    return host;
}

// Zig's `strspn` measures the whole text at each call, which would make reading a request quadratic.
static size_t span_of(const char *text, const char *accepted) {
    size_t length = 0;
    while (text[length] && strchr(accepted, text[length])) length++;
    return length;
}

static bool is_too_long_for_javascript(const char *number, size_t length) {
    size_t digits = length - (*number == '-');
    number += *number == '-';
    if (*number == '0' || span_of(number, "0123456789") != digits) return false;
    return digits > 16 || (digits == 16 && memcmp(number, "9007199254740992", 16) >= 0);
}

// Writes each whole number that JavaScript would round as a marked string, as leat does. `json` ends in NUL.
static JSValue with_marks(JSContext *context, const char *json, size_t length) {
    char *marked = malloc(length + length / 3 + 8);
    char *to = marked;
    for (const char *from = json, *end = json + length; from < end;) {
        size_t token = span_of(from, "0123456789+-.eE");
        bool is_marked = token >= 16 && is_too_long_for_javascript(from, token);
        if (*from == '"') {
            for (token = 1; from + token < end && from[token] != '"'; token++) token += from[token] == '\\';
            token = from + token < end ? token + 1 : (size_t)(end - from);
        }
        token += token == 0;
        if (is_marked) to = stpcpy(to, "\"\ufdd2");
        to = (char *)memcpy(to, from, token) + token;
        if (is_marked) *to++ = '"';
        from += token;
    }
    JSValue text = JS_NewStringLen(context, marked, to - marked);
    free(marked);
    return text;
}

static JSValue read_request(JSContext *context) {
    char *text = malloc(MAX_REQUEST_BYTES + 1);
    size_t length = 0;
    for (ssize_t got; (got = read(0, text + length, MAX_REQUEST_BYTES + 1 - length)) > 0;) {
        if ((length += got) > MAX_REQUEST_BYTES) FAIL("ResourceError", "the request is larger than 8 MiB");
    }
    text[length] = 0;
    JSValue request = with_marks(context, text, length);
    free(text);
    return request;
}

int main(void) {
    static const JSMallocFunctions allocator = {heap_calloc, heap_malloc, heap_free, heap_realloc, heap_size_of};
    JSRuntime *runtime = JS_NewRuntime2(&allocator, NULL);
    JS_SetMaxStackSize(runtime, STACK_BYTES);
    JSContext *context = JS_NewContext(runtime);
    JS_SetPropertyStr(context, JS_GetGlobalObject(context), "sha256", JS_NewCFunction(context, hex_digest, "sha256", 1));

    JSValue arguments[] = {new_host(context), read_request(context)};
    JSValue contract = JS_Eval(context, CONTRACT, sizeof CONTRACT - 1, "contract.js", JS_EVAL_TYPE_GLOBAL);
    JS_Call(context, contract, JS_UNDEFINED, 2, arguments);
    if (heap.was_reached) FAIL("ResourceError", "the code ran out of memory; see `memory_bytes`");
    FAIL("SandboxError", "the sandbox failed");
}
