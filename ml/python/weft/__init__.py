"""There is nothing to import: call torch.distributed.init_process_group("weft"), or run Weft's mpiexec."""
