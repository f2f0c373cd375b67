/*
 * test_gpu.c
 *	  Choosing the GPUs of one instance.
 */
#include "check.h"
#include "algo/gpu/gpu.h"

#define GPUS 8
#define MODELS 10000

static int cancel_checks;

static void
count_cancel_check(void)
{
	cancel_checks++;
}

static void
a_long_list_of_models_can_be_cancelled(void)
{
	Allocator alloc = {.resize = test_allocator.resize, .check_cancel = count_cancel_check};
	Gpus gpus = {allocate(&alloc, GPUS, sizeof(Gpu)), GPUS, GPUS};
	Models models = {allocate(&alloc, MODELS, sizeof(char *)), MODELS, &alloc};

	for (int i = 0; i < GPUS; i++)
		gpus.items[i] = (Gpu){.ordinal = i, .model = "x", .healthy = true, .free_share = AMOUNT_ONE};
	for (int i = 0; i < MODELS; i++)
		models.names[i] = "m";
	CHECK(gpus_choose(&alloc, &gpus, &(GpuRequest){.count = 1, .share = AMOUNT_ONE, .models = models}) == NULL);
	CHECK(cancel_checks >= GPUS * MODELS / 1000);
}

int
main(void)
{
	RUN(a_long_list_of_models_can_be_cancelled);
	return check_done();
}
