"""Every call gives what a plain computation on all ranks' inputs does."""

import functools
import unittest
import warnings

import torch
import torch.distributed as dist
from ranks import LARGE, ON_GPU, TWO_NODES, UCX, assert_equal, with_ranks
from torch.distributed import ReduceOp

warnings.simplefilter("ignore", FutureWarning)  # later versions deprecate some of the names that 2.11 has

EVERYWHERE = (1, 2, 3, (2, UCX), (4, TWO_NODES))
FLOATS = [torch.float8_e4m3fn, torch.float8_e5m2, torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = [torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64]
REFERENCES = {
    ReduceOp.SUM: torch.add,
    ReduceOp.PRODUCT: torch.mul,
    ReduceOp.MIN: torch.minimum,
    ReduceOp.MAX: torch.maximum,
    ReduceOp.BAND: torch.bitwise_and,
    ReduceOp.BOR: torch.bitwise_or,
    ReduceOp.BXOR: torch.bitwise_xor,
}


def values(rank, *shape):
    """Different in each rank and place."""
    return torch.arange(torch.Size(shape).numel()).reshape(shape) + 1000 * rank


def dense(tensor):
    return tensor.clone()


def transposed(tensor):
    return tensor.t().contiguous().t()


def with_gaps(tensor):
    return torch.stack([tensor, torch.full_like(tensor, -7)], dim=-1)[..., 0]


class Moves:
    """Each collective once, on blocks of `rows` rows, with tensors laid out by `lay_out`."""

    def __init__(self, job, rows, lay_out, is_async):
        self.job, self.rows, self.lay_out, self.is_async = job, rows, lay_out, is_async
        self.ranks = range(job.size)
        self.root = job.size - 1

    def call(self, function, *arguments, **options):
        work = function(*arguments, async_op=self.is_async, **options)
        if self.is_async:
            work.wait()

    def block(self, rank, blocks=1):
        return values(rank, blocks * self.rows, 3)

    def input(self, tensor):
        return self.lay_out(self.job.tensor(tensor))

    def output(self, blocks=1):
        return self.input(torch.full((blocks * self.rows, 3), -1))

    def own_part(self, whole):
        return whole[self.job.rank * self.rows :][: self.rows]

    def reductions(self):
        rank, size = self.job.rank, self.job.size
        total = sum(self.block(each, size) for each in self.ranks)
        self.call(dist.all_reduce, tensor := self.input(self.block(rank, size)))
        assert_equal(tensor, total, "all_reduce")
        self.call(dist.reduce, tensor := self.input(self.block(rank, size)), self.root)
        assert_equal(tensor, total if rank == self.root else self.block(rank, size), "reduce")
        self.call(
            dist.reduce_scatter_tensor, own := self.output(), whole := self.input(self.block(rank, size))
        )
        assert_equal(own, self.own_part(total), "reduce_scatter_tensor")
        assert_equal(whole, self.block(rank, size), "its input")
        self.call(
            dist.reduce_scatter, own := self.output(), [self.input(part) for part in whole.tensor_split(size)]
        )
        assert_equal(own, self.own_part(total), "reduce_scatter")

    def gathers(self):
        own, whole = (
            self.input(self.block(self.job.rank)),
            torch.cat([self.block(each) for each in self.ranks]),
        )
        self.call(dist.all_gather_into_tensor, output := self.output(self.job.size), own)
        assert_equal(output, whole, "all_gather_into_tensor")
        self.call(dist.all_gather, outputs := [self.output() for _ in self.ranks], own)
        assert_equal(torch.cat(outputs), whole, "all_gather")
        outputs = [self.output() for _ in self.ranks] if self.job.rank == self.root else None
        self.call(dist.gather, own, outputs, self.root)
        if outputs:
            assert_equal(torch.cat(outputs), whole, "gather")

    def scatters(self):
        rank, size = self.job.rank, self.job.size
        self.call(dist.broadcast, tensor := self.input(self.block(rank)), self.root)
        assert_equal(tensor, self.block(self.root), "broadcast")
        inputs = [self.input(part) for part in self.block(rank, size).tensor_split(size)]
        self.call(dist.scatter, own := self.output(), inputs if rank == self.root else None, self.root)
        assert_equal(own, self.own_part(self.block(self.root, size)), "scatter")
        expected = torch.cat([self.own_part(self.block(each, size)) for each in self.ranks])
        self.call(dist.all_to_all, outputs := [self.output() for _ in self.ranks], inputs)
        assert_equal(torch.cat(outputs), expected, "all_to_all")
        self.call(dist.all_to_all_single, output := self.output(size), self.input(self.block(rank, size)))
        assert_equal(output, expected, "all_to_all_single")

    def messages(self):
        after, before = (self.job.rank + 1) % self.job.size, (self.job.rank - 1) % self.job.size
        output = self.output()
        batch = [dist.P2POp(dist.isend, self.input(self.block(self.job.rank)), after)]
        for work in dist.batch_isend_irecv([*batch, dist.P2POp(dist.irecv, output, before)]):
            work.wait()
        assert_equal(output, self.block(before), "batch_isend_irecv")

    def all(self):
        self.reductions()
        self.gathers()
        self.scatters()
        self.messages()
        self.call(dist.barrier)


class Collectives(unittest.TestCase):
    @with_ranks(*EVERYWHERE)
    def test_each_moves_empty_small_and_large_tensors(self, job):
        for rows in (0, 1, 50, LARGE // 32 + 1):
            for is_async in (False, True):
                Moves(job, rows, dense, is_async).all()

    @with_ranks(2, 3)
    def test_each_takes_strided_tensors_even_in_one_rank_only(self, job):
        for lay_out in (with_gaps, transposed, transposed if job.rank == 1 else dense):
            for is_async in (False, True):
                Moves(job, 5, lay_out, is_async).all()

    @with_ranks(2)
    def test_a_column_is_reduced_and_gathered_alone(self, job):
        matrix = job.tensor([[1, 2], [3, 4]]) * (job.rank + 1)
        outputs = [job.tensor([0, 0]), job.tensor([0, 0])] if job.rank == 0 else None
        dist.gather(matrix[:, 0], outputs, 0)
        if outputs:
            assert_equal(torch.stack(outputs), [[1, 3], [2, 6]])
        dist.all_reduce(matrix[:, 0])
        assert_equal(matrix, [[3, 2 * (job.rank + 1)], [9, 4 * (job.rank + 1)]])

    @with_ranks(2)
    def test_expanded_tensors_are_read_in_full(self, job):
        def expanded(count):
            return job.tensor([job.rank + 1]).expand(count)

        dist.all_gather_into_tensor(output := job.tensor([0] * 4), expanded(2))
        assert_equal(output, [1, 1, 2, 2])
        dist.all_to_all_single(output, expanded(4))
        assert_equal(output, [1, 1, 2, 2])
        dist.reduce_scatter_tensor(output, expanded(8))
        assert_equal(output, [3] * 4)
        dist.broadcast(output := expanded(3) if job.rank == 1 else job.tensor([0] * 3), 1)
        assert_equal(output, [2] * 3)
        dist.all_reduce(output := expanded(3))
        assert_equal(output, [3] * 3)
        outputs, is_root = [job.tensor([0, 0]), job.tensor([0, 0])], job.rank == 0
        for gather in (
            lambda: dist.all_gather(outputs, expanded(2)),
            lambda: dist.all_to_all(outputs, [expanded(2)] * 2),
            lambda: dist.gather(expanded(2), outputs if is_root else None),
        ):
            for each in outputs:
                each.zero_()
            gather()
            if is_root:
                assert_equal(torch.cat(outputs), [1, 1, 2, 2])
        dist.scatter(outputs[0], [expanded(2)] * 2 if is_root else None)
        dist.reduce_scatter(outputs[1], [expanded(2)] * 2)
        assert_equal(torch.cat(outputs), [1, 1, 3, 3])
        dist.reduce(output := outputs[1] if is_root else expanded(2), 0)
        assert_equal(output, [5, 5] if is_root else [2, 2])
        with self.assertRaisesRegex(ValueError, "expanded tensor cannot be an output"):
            dist.all_gather_into_tensor(expanded(4), job.tensor([0, 0]))

    @with_ranks(3, (3, UCX))
    def test_blocks_may_differ_in_size(self, job):
        sizes = [2, 0, 70_000]
        dist.all_gather(
            outputs := [job.tensor([0] * n) for n in sizes], job.tensor(values(job.rank, sizes[job.rank]))
        )
        assert_equal(torch.cat(outputs), torch.cat([values(rank, n) for rank, n in enumerate(sizes)]))
        inputs = [job.tensor(values(job.rank, n)) for n in sizes]
        dist.reduce_scatter(own := job.tensor([0] * sizes[job.rank]), inputs)
        assert_equal(own, sum(values(rank, sizes[job.rank]) for rank in range(3)))

        shapes = [(2, 3), (3, 2), (6,)]
        dist.all_gather(
            outputs := [job.tensor(torch.zeros(shape)) for shape in shapes],
            job.tensor(values(job.rank, *shapes[job.rank])),
        )
        assert_equal(outputs[1], values(1, 3, 2))

        splits = [[1, 0, 3], [0, 0, 0], [2, 9000, 1]]
        received = [row[job.rank] for row in splits]
        output = job.tensor(torch.zeros(sum(received), 2))
        dist.all_to_all_single(
            output, job.tensor(values(job.rank, sum(splits[job.rank]), 2)), received, splits[job.rank]
        )
        parts = [values(rank, sum(row), 2).split(row)[job.rank] for rank, row in enumerate(splits)]
        assert_equal(output, torch.cat(parts))

    @with_ranks(3)
    def test_inputs_may_overlap_outputs(self, job):
        for place in (job.rank, (job.rank + 1) % 3):
            whole = job.tensor(values(job.rank, 3, 20_000))
            dist.all_gather_into_tensor(whole.flatten(), whole[place])
            shift = place - job.rank
            assert_equal(
                whole, torch.stack([values(rank, 3, 20_000)[(rank + shift) % 3] for rank in range(3)])
            )
            whole = job.tensor(values(job.rank, 3, 20_000))
            dist.reduce_scatter_tensor(whole[place], whole.flatten())
            assert_equal(whole[place], sum(values(rank, 3, 20_000)[job.rank] for rank in range(3)))
        dist.all_to_all_single(tensor := job.tensor(values(job.rank, 3)), tensor)
        assert_equal(tensor, [job.rank, 1000 + job.rank, 2000 + job.rank])

    @with_ranks(2)
    def test_coalesced_forms(self, job):
        def inputs():
            return [job.tensor(values(job.rank, 2)), job.tensor(values(job.rank, 4))]

        dist.all_reduce_coalesced(tensors := inputs())
        assert_equal(torch.cat(tensors), [1000, 1002, 1000, 1002, 1004, 1006])
        dist.all_gather_coalesced(lists := [inputs(), inputs()], inputs())
        assert_equal(torch.cat(lists[0] + lists[1]), [0, 1, 0, 1, 2, 3, 1000, 1001, 1000, 1001, 1002, 1003])
        for device in (None, job.device):
            outputs = [job.tensor([0] * 4), job.tensor([0] * 8)]
            with dist._coalescing_manager(device=device, async_ops=True) as manager:
                for output, tensor in zip(outputs, inputs()):
                    dist.all_gather_into_tensor(output, tensor)
            manager.wait()
            assert_equal(outputs[1], [0, 1, 2, 3, 1000, 1001, 1002, 1003])
            outputs = [job.tensor([0]), job.tensor([0, 0])]
            with dist._coalescing_manager(device=device):
                for output, tensor in zip(outputs, inputs()):
                    dist.reduce_scatter_tensor(output, tensor)
            assert_equal(torch.cat(outputs), [[1000, 1000, 1002], [1002, 1004, 1006]][job.rank])

    @with_ranks(2)
    def test_objects(self, job):
        dist.all_gather_object(everything := [None, None], {"rank": "é" * (job.rank + 1)})
        self.assertEqual(everything, [{"rank": "é"}, {"rank": "éé"}])
        dist.broadcast_object_list(objects := [job.rank, (job.rank,)], 1)
        self.assertEqual(objects, [1, (1,)])
        dist.scatter_object_list(own := [None], ["a", "bb"], 0)
        dist.gather_object(own[0], gathered := [None, None] if job.rank == 1 else None, 1)
        self.assertEqual(gathered, [None, ["a", "bb"]][job.rank])
        (dist.recv_object_list if job.rank else dist.send_object_list)(own, 1 - job.rank)
        self.assertEqual(own, ["a"])

    @with_ranks(4, (4, TWO_NODES))
    def test_subgroups(self, job):
        groups = [dist.new_group([0, 2]), dist.new_group([1, 2, 3]), dist.new_group([3])]
        for group, members in zip(groups, ([0, 2], [1, 2, 3], [3])):
            if job.rank in members:
                dist.all_reduce(tensor := job.tensor([job.rank]), group=group)
                assert_equal(tensor, [sum(members)])
                dist.broadcast(tensor := job.tensor([job.rank]), members[-1], group=group)
                assert_equal(tensor, [members[-1]])

    @unittest.skipIf(
        not ON_GPU and "2.12" <= torch.__version__ < "2.16", "this PyTorch splits only with a GPU"
    )
    @with_ranks(4)
    def test_a_group_with_a_device_id_can_be_split(self, job):
        """A DeviceMesh does that on GPUs."""
        dist.group.WORLD.bound_device_id = job.device if ON_GPU else torch.device("cuda", 0)
        half = dist.split_group(split_ranks=[[0, 3], [1, 2]])
        dist.all_gather_into_tensor(output := job.tensor([0, 0]), job.tensor([job.rank]), group=half)
        assert_equal(output, [0, 3] if job.rank in (0, 3) else [1, 2])
        pair = dist.new_group([2, 3], backend="gloo")
        if job.rank >= 2:
            dist.all_reduce(tensor := torch.ones(1), group=pair)
            assert_equal(tensor, [2])

    @with_ranks(2)
    def test_tensors_with_gradients_or_from_inference_mode(self, job):
        leaf = transposed(job.tensor(values(job.rank, 2, 2))).requires_grad_()
        with torch.inference_mode():
            inferred = transposed(job.tensor(values(job.rank, 2, 2)))
            work = dist.all_reduce(inferred, async_op=True)
        with torch.no_grad():
            dist.all_reduce(leaf, async_op=True).get_future().wait()
        work.wait()
        assert_equal(leaf.detach(), [[1000, 1002], [1004, 1006]])
        assert_equal(inferred, leaf.detach())

    @with_ranks(2)
    def test_bad_arguments_are_refused_and_leave_the_group_usable(self, job):
        four, one = job.tensor([1] * 4), job.tensor([1])
        group = dist.group.WORLD
        for kind, text, call in [
            (TypeError, "BAND is not defined for float32", lambda: dist.all_reduce(four, ReduceOp.BAND)),
            (TypeError, "AVG is not defined for bool", lambda: dist.all_reduce(four.bool(), ReduceOp.AVG)),
            (ValueError, "needs 2, not 4", lambda: dist.all_gather_into_tensor(four, one)),
            (TypeError, "float32 and of int64", lambda: dist.reduce_scatter_tensor(four[:2], four.long())),
            (ValueError, "list of 1 tensors for 2", lambda: dist.all_gather([one], one)),
            (ValueError, r"splits \[5, -1\]", lambda: dist.all_to_all_single(four, four, [5, -1], [2, 2])),
            (ValueError, "root 2 in a group of 2", lambda: group.broadcast(four, 2)),
            (ValueError, "no rank 7", lambda: group.send([four], 7, 0)),
            (ValueError, "sparse", lambda: dist.all_reduce(torch.ones(4).to_sparse())),
        ]:
            with self.assertRaisesRegex(kind, text):
                call()
        dist.all_reduce(four)
        assert_equal(four, [2] * 4)


class Arithmetic(unittest.TestCase):
    @with_ranks(2, 3, (2, UCX))
    def test_each_operator_on_each_type(self, job):
        # All partial results are exact, even with two bits of mantissa.
        inputs = [torch.tensor([1, 2, 0, 1, 2] * 7).roll(rank) for rank in range(job.size)]
        for dtype in FLOATS + INTEGERS:
            for op, combine in REFERENCES.items():
                if dtype in INTEGERS or "bitwise" not in combine.__name__:
                    dist.all_reduce(tensor := job.tensor(inputs[job.rank], dtype), op)
                    assert_equal(tensor, functools.reduce(combine, inputs), f"{op} of {dtype}")
            dist.all_reduce(tensor := job.tensor(inputs[job.rank], dtype), ReduceOp.AVG)
            assert_equal(tensor, sum(inputs).double() / job.size, f"AVG of {dtype}")

    @with_ranks(2)
    def test_premultiplied_sums_take_a_number_or_a_tensor(self, job):
        for dtype in FLOATS:
            for kind, factor in enumerate([0.5, torch.tensor([0.5]), job.tensor([0.5], dtype)]):
                op = dist._make_nccl_premul_sum(factor)
                dist.all_reduce(tensor := job.tensor([job.rank + 1] * 2050, dtype), op)
                assert_equal(tensor, [1.5] * 2050, f"{dtype} by factor {kind}")
                dist.reduce_scatter_tensor(tensor, whole := job.tensor([job.rank + 1] * 4100, dtype), op)
                assert_equal(tensor, [1.5] * 2050, f"{dtype} by factor {kind}")
                dist.reduce(whole, 0, op)
                assert_equal(whole, [2 if job.rank else 1.5] * 4100, f"{dtype} by factor {kind}")
        dist.all_reduce(tensor := job.tensor([1]), dist._make_nccl_premul_sum(float(10**job.rank)))
        assert_equal(tensor, [11], "each rank has its own factor")

    @with_ranks(2, (2, UCX))
    def test_an_average_does_not_overflow(self, job):
        for count in (1, 100_000):
            dist.all_reduce(tensor := job.tensor([60000] * count, torch.float16), ReduceOp.AVG)
            assert_equal(tensor, [60000] * count)

    @with_ranks(2)
    def test_bools_stay_zero_or_one(self, job):
        for op, expected in [
            (ReduceOp.SUM, 0b0111),
            (ReduceOp.MAX, 0b0111),
            (ReduceOp.MIN, 1),
            (ReduceOp.BXOR, 0b0110),
        ]:
            dist.all_reduce(tensor := job.tensor([[1, 1, 0, 0], [1, 0, 1, 0]][job.rank], torch.bool), op)
            assert_equal(tensor.view(torch.uint8), [expected >> bit & 1 for bit in range(4)], str(op))

    @with_ranks(2)
    def test_complex_numbers_are_summed(self, job):
        dist.all_reduce(tensor := job.tensor([1 + 2j * job.rank], torch.complex64))
        assert_equal(tensor, [2 + 2j])
        dist.reduce_scatter_tensor(tensor, job.tensor([1j, 2], torch.complex64), ReduceOp.AVG)
        assert_equal(tensor, [[1j], [2]][job.rank])
