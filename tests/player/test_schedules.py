"""Carrying out host programs: what they compute, what is refused, and damaged modules."""

import json
import os
import re
import struct

import pytest
from harness import BUILD, DATA, OLD_RELEASE, RELEASE, RELEASES, pairs

# More find more: use it with a sanitized build.
ROUNDS = int(os.environ.get("MERLINFS_TEST_DAMAGES", "1500"))

CPU = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=generic"]
RISCV = [*CPU[:2], "--iree-llvmcpu-target-triple=riscv64", "--iree-llvmcpu-target-abi=lp64d", "--iree-llvmcpu-target-cpu-features=+m,+a,+f,+d,+c,+v"]

WEIGHTED = """util.global private @w = #flow.parameter.named<"model"::"w"> : tensor<4xf32>
func.func @f(%x: tensor<4xf32>, %y: tensor<?xf32>, %n: tensor<2xi32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %w = util.global.load @w : tensor<4xf32>
  %k = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %product = arith.mulf %x, %w : tensor<4xf32>
  %sum = arith.addf %product, %k : tensor<4xf32>
  %joined = tensor.concat dim(0) %sum, %y : (tensor<4xf32>, tensor<?xf32>) -> tensor<?xf32>
  %one = arith.constant 1 : index
  %count = tensor.extract %n[%one] : tensor<2xi32>
  %size = arith.index_cast %count : i32 to index
  %half = arith.constant 0.5 : f32
  %filled = flow.tensor.splat %half : tensor<?xf32>{%size}
  return %joined, %filled : tensor<?xf32>, tensor<?xf32>
}
"""
INPUTS = ["4xf32=1", "3xf32=2", "2xi32=9,6"]
WEIGHTS = "+model=w.safetensors"

STATES = """util.global private mutable @sum = dense<[1.0, 2.0]> : tensor<2xf32>
func.func @accumulate(%x: tensor<2xf32>) -> tensor<2xf32> {
  %old = util.global.load @sum : tensor<2xf32>
  %new = arith.addf %x, %old : tensor<2xf32>
  util.global.store %new, @sum : tensor<2xf32>
  return %new : tensor<2xf32>
}
func.func @square(%x: tensor<2xi32>) -> i32 {
  %one = arith.constant 1 : index
  %squares = arith.muli %x, %x : tensor<2xi32>
  %kept = util.optimization_barrier %squares : tensor<2xi32>
  %value = tensor.extract %kept[%one] : tensor<2xi32>
  return %value : i32
}
"""

HOST_ONLY = """vm.module @module {
  vm.global.i32 private mutable @calls : i32
  vm.global.i32 private mutable @kept : i32
  vm.import private optional @other.function()
  vm.export @count
  vm.func @count() {
    %old = vm.global.load.i32 @calls : i32
    %one = vm.const.i32 1
    %new = vm.add.i32 %old, %one : i32
    vm.global.store.i32 %new, @calls : i32
    vm.return
  }
  vm.export @memoize
  vm.func @memoize(%x: i32) -> i32 {
    %old = vm.global.load.i32 @kept : i32
    %new = vm.select.i32 %old, %old, %x : i32
    vm.global.store.i32 %new, @kept : i32
    vm.return %new : i32
  }
  vm.export @first
  vm.func @first(%x: i32) -> i32 {
    %old = vm.global.load.i32 @kept : i32
    vm.global.store.i32 %x, @kept : i32
    vm.return %old : i32
  }
  vm.export @spin
  vm.func @spin() {
    vm.br ^again
  ^again:
    vm.call @count() : () -> ()
    vm.br ^again
  }
  vm.export @descend
  vm.func @descend() attributes {noinline} {
    vm.call @descend() : () -> ()
    vm.return
  }
  vm.export @foreign
  vm.func @foreign() {
    vm.call @other.function() : () -> ()
    vm.return
  }
  vm.export @stop
  vm.func @stop(%status: i32) {
    vm.fail %status, "out of paper"
  }
}
"""

STORAGE = """%zero = vm.const.i64 0
%one = vm.const.i64 1
%two = vm.const.i64 2
%size = vm.const.i64 32
%four = vm.const.i32 4
%three = vm.const.i32 3
%index = vm.and.i32 %b32, %three : i32
%bytes = vm.buffer.alloc %size, %four : !vm.buffer
vm.buffer.fill.i16 %bytes, %one, %two, %b32 : i32 -> !vm.buffer
vm.buffer.store.i64 %a64, %bytes[%two] : i64 -> !vm.buffer
%twin = vm.buffer.clone %bytes, %zero, %size, %four : !vm.buffer -> !vm.buffer
%far = vm.const.i64 17
vm.buffer.copy %bytes, %far, %twin, %one, %two : !vm.buffer -> !vm.buffer
%list = vm.list.alloc %four : (i32) -> !vm.list<i64>
vm.list.resize %list, %four : (!vm.list<i64>, i32)
vm.list.set.i64 %list, %three, %b64 : (!vm.list<i64>, i32, i64)
vm.br_table %index { default: ^on(%a32 : i32), 0: ^on(%b32 : i32), 1: ^on(%four : i32) }
^on(%chosen: i32):"""


def tool(release, name):
    return DATA / f"merlinfs/iree-{release}/bin/iree-{name}"


def compiled(space, text, flags=CPU, release=OLD_RELEASE):
    space.execute([tool(release, "compile"), space.put("m.mlir", text), "-o", "m.vmfb", *flags])


def schedule(space, *words, rounds=0):
    return space.execute([BUILD / "tests/schedules", rounds, "m.vmfb", *words]).stdout


def put_weights(space, key="w", count=4):
    head = json.dumps({key: {"dtype": "F32", "shape": [count], "data_offsets": [0, 4 * count]}}).encode()
    (space.root / "w.safetensors").write_bytes(struct.pack("<Q", len(head)) + head + bytes(4 * count))


def integer_operations(bits):
    """Each as its text and the type of its result."""
    kind, a, b = f"i{bits}", f"%a{bits}", f"%b{bits}"
    signed = [f"{name}.{kind}.{sign}" for name in ("div", "rem", "min", "max") for sign in "su"]
    for name in [f"{name}.{kind}" for name in ("add", "sub", "mul", "and", "or", "xor")] + signed:
        yield f"{name} {a}, {b} : {kind}", kind
    for name in ("not", "abs", "ctlz"):
        yield f"{name}.{kind} {a} : {kind}", kind
    for name in (f"shl.{kind}", f"shr.{kind}.s", f"shr.{kind}.u"):
        yield f"{name} {a}, %b32 : {kind}", kind
    for name in (f"eq.{kind}", f"ne.{kind}", f"lt.{kind}.s", f"lt.{kind}.u"):
        yield f"cmp.{name} {a}, {b} : {kind}", "i32"
    yield f"cmp.nz.{kind} {a} : {kind}", "i32"
    yield f"fma.{kind} {a}, {b}, {a} : {kind}", kind
    yield f"switch.{kind} %index[{a}, {b}] else {a} : {kind}", kind


def float_operations():
    for name in ("add", "sub", "mul", "div", "rem", "min", "max", "pow", "atan2"):
        yield f"{name}.f32 %x, %y : f32", "f32"
    for name in "abs neg ceil floor round atan cos sin exp exp2 expm1 log log10 log1p log2 rsqrt sqrt tanh erf".split():
        yield f"{name}.f32 %x : f32", "f32"
    for name in ("eq", "ne", "lt", "lte"):
        yield from ((f"cmp.{name}.f32.{order} %x, %y : f32", "i32") for order in "ou")
    yield "round.f32.even %x : f32", "f32"
    yield "cmp.nan.f32 %y : f32", "i32"
    for sign in ("si", "ui"):
        for bits in (32, 64):
            yield f"cast.{sign}{bits}.f32 %a{bits} : i{bits} -> f32", "f32"
            yield f"cast.f32.{sign}{bits} %x : f32 -> i{bits}", f"i{bits}"


def other_operations():
    for sign in "su":
        yield f"ext.i32.i64.{sign} %a32 : i32 -> i64", "i64"
        for bits in (8, 16):
            yield f"ext.i{bits}.i32.{sign} %a32 : i32 -> i32", "i32"
            yield f"buffer.load.i{bits}.{sign} %twin[%one] : !vm.buffer -> i32", "i32"
    yield from ((f"trunc.i32.i{bits} %a32 : i32 -> i32", "i32") for bits in (8, 16))
    yield "trunc.i64.i32 %a64 : i64 -> i32", "i32"
    yield "buffer.load.i64 %twin[%zero] : !vm.buffer -> i64", "i64"
    yield "buffer.compare %bytes, %zero, %twin, %zero, %size : !vm.buffer, !vm.buffer", "i32"
    yield "list.get.i64 %list, %index : (!vm.list<i64>, i32) -> i64", "i64"
    yield "add.i32 %chosen, %four : i32", "i32"


def every_operation():
    """A module whose function returns the result of each."""
    operations = [*integer_operations(32), *integer_operations(64), *float_operations(), *other_operations()]
    body = "\n".join(f"%r{i} = vm.{text}" for i, (text, _) in enumerate(operations))
    names = ", ".join(f"%r{i}" for i in range(len(operations)))
    kinds = ", ".join(kind for _, kind in operations)
    head = f"vm.func @f(%a64: i64, %b64: i64, %a32: i32, %b32: i32, %x: f32, %y: f32) -> ({kinds})"
    return f"vm.module @module {{\nvm.export @f\n{head} {{\n{STORAGE}\n{body}\nvm.return {names} : {kinds}\n}}\n}}\n"


OPERANDS = [
    ["i64=-81985529216486895", "i64=1000003", "i32=-305419896", "i32=35", "f32=2.5", "f32=-0.75"],
    ["i64=77", "i64=-1", "i32=200", "i32=-7", "f32=0.3", "f32=nan"],
    ["i64=0", "i64=5000000000", "i32=4", "i32=4", "f32=7.5", "f32=7.5"],
]


@pytest.mark.parametrize("release", RELEASES)
def test_operations_give_what_iree_gives(space, release):
    compiled(space, every_operation(), ["--compile-mode=vm"], release)
    for operands in OPERANDS:
        flags = [f"--input={operand.split('=')[1]}" for operand in operands]
        printed = space.execute([tool(release, "run-module"), "--module=m.vmfb", "--function=f", *flags]).stdout
        expected = re.findall(r"^result\[\d+\]: (.*)", printed.lower().replace("-nan", "nan"), re.M)
        assert len(expected) > 100
        assert re.findall(r"^output (.*)", schedule(space, "f", *operands).lower().replace("-nan", "nan"), re.M) == expected


@pytest.mark.parametrize("release", RELEASES)
def test_shapes_follow_the_inputs_and_weights_need_no_start_up(space, release):
    compiled(space, WEIGHTED, release=release)
    put_weights(space)
    assert schedule(space, "f", *INPUTS, WEIGHTS) == "start_up 0\nstate 0\noutput 7xf32\noutput 6xf32\n"


def test_a_call_that_does_not_fit_says_why(space):
    compiled(space, WEIGHTED)
    put_weights(space)
    assert "takes 4xf32 for its input0, but got 5xf32" in schedule(space, "f", "5xf32", *INPUTS[1:], WEIGHTS)
    assert "takes 3 inputs, but got 1" in schedule(space, "f", "4xf32", WEIGHTS)
    assert "unknown function 'g'" in schedule(space, "g")
    assert "--parameters model=FILE" in schedule(space, "f", *INPUTS)
    put_weights(space, key="v")
    assert "parameter 'w', which w.safetensors lacks" in schedule(space, "f", *INPUTS, WEIGHTS)
    put_weights(space, count=3)
    assert "needs 16 bytes of the parameter 'w', but w.safetensors has 12" in schedule(space, "f", *INPUTS, WEIGHTS)


def test_what_dispatches_compute_is_state_and_is_not_known(space):
    compiled(space, STATES)
    assert "state 1" in schedule(space, "accumulate", "2xf32")
    assert re.match("refused .* a tensor's value", schedule(space, "square", "2xi32"))


def test_a_global_is_state_only_if_it_changes_a_later_call(space):
    compiled(space, HOST_ONLY, ["--compile-mode=vm"])
    assert "state 1" in schedule(space, "count")
    assert "state 1" in schedule(space, "first", "i32=5")
    assert "state 0\noutput i32=5" in schedule(space, "memoize", "i32=5")


def test_host_programs_that_cannot_end_well(space):
    compiled(space, HOST_ONLY, ["--compile-mode=vm"])
    assert re.match("refused .* takes too long", schedule(space, "spin"))
    assert re.match("refused .* nests more than", schedule(space, "descend"))
    assert re.match("refused .* calls other.function", schedule(space, "foreign"))
    assert schedule(space, "stop", "i32=3") == "failed m.vmfb stops with: out of paper\n"


def test_other_kinds_of_executable_are_refused_by_name(space):
    compiled(space, STATES, ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=vmvx"])
    assert re.match("refused .* compiled for vmvx", schedule(space, "accumulate", "2xf32"))


@pytest.mark.parametrize(
    "text, flags, release, words",
    [
        (WEIGHTED, RISCV, OLD_RELEASE, [*INPUTS, WEIGHTS]),
        (WEIGHTED, [*CPU, "--iree-stream-resource-memory-model=discrete"], RELEASE, [*INPUTS, WEIGHTS]),
        (every_operation(), ["--compile-mode=vm"], RELEASE, OPERANDS[0]),
    ],
    ids=["riscv", "native", "operations"],
)
def test_a_damaged_module_gives_a_message_or_a_sound_schedule(space, text, flags, release, words):
    compiled(space, text, flags, release)
    put_weights(space)
    counts = pairs(schedule(space, "f", *words, rounds=ROUNDS))
    assert ROUNDS / 20 < int(counts["accepted"]) < ROUNDS * 0.9
    assert float(counts["longest_s"]) < 30
