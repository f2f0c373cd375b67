/*
 * kinds.c
 *	  Which devices, instances and parts are interchangeable in a search, and the order in which it takes parts.
 *
 * A kind is a hash of all that can bear on whether a booking like this one fits.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "placement/cpu_pick.h"
#include "placement/gpu_pick.h"
#include "placement/pack.h"

static uint64
mix(uint64 hash, Amount amount)
{
	return hash_bytes_extended((const unsigned char *) &amount, sizeof(amount), hash);
}

static uint64
mix_text(uint64 hash, const char *string)
{
	return string == NULL ? mix(hash, -1)
						  : hash_bytes_extended((const unsigned char *) string, (int) strlen(string), hash);
}

uint64
gpu_kind(const FitCheck *fit, CpuPolicy policy, const Gpu *gpu, const Headroom *room)
{
	uint64 kind = mix(mix_text(gpu->healthy, gpu->model), gpu->memory);

	kind = mix(mix(kind, headroom_free(room, gpu->share_dimension)), headroom_free(room, gpu->memory_dimension));
	if (policy.numa == NUMA_SINGLE_NODE)
		kind = mix(kind, gpu->numa);

	/* A user's filter may go by anything. */
	if (!gpu_settings_are_empty())
		return mix(kind, gpu->ordinal);
	for (int i = 0; !gpu_strategy_is_default(fit->spec.gpu_strategy) && i < GPU_LEVELS; i++)
		kind = mix_text(kind, gpu->labels[i]);
	return kind;
}

uint64
cpu_kind(CpuPolicy policy, const CpuDevice *cpu, const Headroom *room)
{
	uint64 kind = mix(policy.numa >= NUMA_RESTRICTED ? cpu->numa + 1 : 0, headroom_free(room, cpu->dimension));

	return policy.full_pcpus ? mix_text(mix_text(kind, cpu->physical_core), cpu->socket) : kind;
}

/* A sum, so that the order of the devices plays no part. */
uint64
instance_kind(const FitCheck *fit, const KeyTimeline *kt, const Headroom *room)
{
	const Devices *devices = devices_of(kt);
	CpuPolicy policy = cpu_policy_parse(fit->spec.policy);
	uint64 sum = 0;

	for (int i = 0; i < devices->gpus.count; i++)
		sum += gpu_kind(fit, policy, &devices->gpus.items[i], room);
	for (int i = 0; i < devices->cpus.count; i++)
		sum += cpu_kind(policy, &devices->cpus.items[i], room);
	for (int i = 0; policy.numa >= NUMA_RESTRICTED && i < devices->nodes.count; i++)
		sum += mix(mix(0, devices->nodes.items[i].ordinal), headroom_free(room, devices->nodes.items[i].dimension));
	for (int i = 0; i < room->count; i++)
		if (dimension_class(room->dimensions, i) == CLASS_AMOUNT && room->extremes[i].free > 0)
			sum += mix(mix(1, i), room->extremes[i].free);
	return sum;
}

/* GPUs are what is scarce. */
static int
compare_sizes(const void *a, const void *b, void *demands)
{
	static const char *const first[] = {"gpu", "gpu_mem", "cpu"};
	int positions[] = {*(const int *) a, *(const int *) b};
	Resources one = ((const Resources *) demands)[positions[0]];
	Resources other = ((const Resources *) demands)[positions[1]];
	int order = 0;

	for (size_t i = 0; order == 0 && i < lengthof(first); i++)
		order = COMPARE(resources_amount(other, first[i]), resources_amount(one, first[i]));
	if (order == 0)
		order = resources_compare(other, one);
	return order != 0 ? order : COMPARE(positions[0], positions[1]);
}

int *
demands_by_size(const Resources *demands, int count)
{
	int *order = palloc(count * sizeof(int));

	for (int i = 0; i < count; i++)
		order[i] = i;
	qsort_arg(order, count, sizeof(int), compare_sizes, unconstify(Resources *, demands));
	return order;
}

int *
parts_by_size(Parts parts)
{
	Resources *demands = palloc(parts.count * sizeof(Resources));

	for (int i = 0; i < parts.count; i++)
		demands[i] = parts.items[i]->spec.demand;
	return demands_by_size(demands, parts.count);
}
