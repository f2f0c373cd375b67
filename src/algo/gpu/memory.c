/*
 * memory.c
 *	  The memory that a load takes on its GPUs, whatever its pins say.
 */
#include "algo/gpu/memory.h"

/* In a row's growth, it stands for the memory of whichever GPUs the row holds. */
#define MEMORY_BEYOND_PINS "gpu/pinned/mem"

/* What a load's pins hold of one GPU. */
typedef struct GpuHolding
{
	const Gpu *gpu;
	Amount share;
	Amount memory;
} GpuHolding;

/* The GPU whose share or memory each dimension is, or NULL. */
static const Gpu **
gpus_by_dimension(const Timeline *timeline, const Gpus *gpus)
{
	const Gpu **gpu_of = allocate_zeroed(timeline->alloc, timeline->dimensions->count, sizeof(Gpu *));

	for (const Gpu *gpu = gpus->items; gpu < gpus->items + gpus->count; gpu++)
	{
		gpu_of[gpu->share_dimension] = gpu;
		if (gpu->memory_dimension != NO_DIMENSION)
			gpu_of[gpu->memory_dimension] = gpu;
	}
	return gpu_of;
}

Amount
entry_memory_asked(const Timeline *timeline, const Entry *entry)
{
	if (entry_amount(timeline, entry, DIMENSION_OCCUPANCY, 0) == OCCUPANCY_WHOLE)
		return 0;
	return entry_amount(timeline, entry, DIMENSION_GPU_MEM, 0);
}

/* Its memory follows its share, but not at once if an earlier charge has added it.  NULL if it is not listed. */
static GpuHolding *
find_held(GpuHolding *held, int count, const Gpu *gpu)
{
	while (count > 0 && held[count - 1].gpu != gpu)
		count--;
	return count == 0 ? NULL : &held[count - 1];
}

/* Returns the number of GPUs. */
static int
list_gpus_held(const Timeline *timeline, const Entry *entry, const Gpu **gpu_of, GpuHolding *held)
{
	const Holding *holdings = entry_holdings(timeline, entry);
	int count = 0;

	for (int i = 0; i < entry->count; i++)
	{
		const Gpu *gpu = gpu_of[holdings[i].dimension];
		GpuHolding *listed;

		if (gpu == NULL || holdings[i].amount <= 0)
			continue;
		if (holdings[i].dimension == gpu->share_dimension)
			held[count++] = (GpuHolding){gpu, holdings[i].amount, 0};
		else if ((listed = find_held(held, count, gpu)) != NULL)
			listed->memory = holdings[i].amount;
		else
			held[count++] = (GpuHolding){gpu, 0, holdings[i].amount};
	}
	return count;
}

static Amount
part_of(Amount amount, int count)
{
	return count == 0 || amount <= 0 ? 0 : (amount + count - 1) / count;
}

/* What each GPU with a pin of memory must add to it, if the others each answer for an even part. */
static Amount
missing_part(const GpuHolding *held, int count, Amount asked)
{
	Amount missing = asked;
	int pinned = 0;

	for (int i = 0; i < count; i++)
	{
		missing -= held[i].memory > 0 ? held[i].memory : part_of(asked, count);
		pinned += held[i].memory > 0;
	}
	return part_of(missing, pinned);
}

typedef struct Charging
{
	Timeline *timeline;
	const Gpus *gpus;
	int *beyond_share; /* by GPU; NULL until one is needed */
	bool raised;
} Charging;

/* It has the name of the GPU's share, in another class. */
static int
beyond_share_dimension(Charging *charging, const Gpu *gpu)
{
	char name[PIN_NAME_SIZE];
	int length = pin_name((Pin){PIN_GPU, gpu->ordinal}, name);

	if (charging->beyond_share == NULL)
	{
		charging->beyond_share = allocate(charging->timeline->alloc, charging->gpus->count, sizeof(int));
		for (int i = 0; i < charging->gpus->count; i++)
			charging->beyond_share[i] = NO_DIMENSION;
	}
	return charging->beyond_share[gpu - charging->gpus->items] =
			   dimensions_intern(charging->timeline->dimensions, CLASS_INTERNAL, name, length);
}

static void
hold_at_least(Timeline *timeline, Entry *entry, int dimension, Amount amount)
{
	Amount more = amount - entry_amount(timeline, entry, dimension, 0);

	if (more > 0)
		entry_hold_more(timeline, entry, dimension, more);
}

static void
charge_gpu(Charging *charging, Entry *entry, const GpuHolding *held, Amount memory)
{
	Amount whole = held->gpu->memory;

	if (memory > held->memory)
	{
		charging->timeline->alloc->check_cancel();
		entry_hold_more(charging->timeline, entry, held->gpu->memory_dimension, memory - held->memory);
		charging->raised = true;
	}
	if (whole > 0 && held->share < AMOUNT_ONE && memory * AMOUNT_ONE > whole * held->share)
		hold_at_least(charging->timeline,
					  entry,
					  beyond_share_dimension(charging, held->gpu),
					  amount_min((memory * AMOUNT_ONE + whole - 1) / whole, AMOUNT_ONE) - held->share);
}

static void
charge_entry(Charging *charging, Entry *entry, const GpuHolding *held, int count)
{
	Timeline *timeline = charging->timeline;
	Amount asked = entry_memory_asked(timeline, entry);
	Amount missing = asked == 0 ? 0 : missing_part(held, count, asked);
	Amount total = 0;

	for (int i = 0; i < count; i++)
	{
		GpuRequest request = {.share = held[i].share};
		Amount memory;

		if (asked > 0)
			request.memory = held[i].memory > 0 ? held[i].memory + missing : part_of(asked, count);
		else if (held[i].memory >= held[i].gpu->memory)
			request.memory = held[i].memory;
		memory = amount_max(gpu_charge(held[i].gpu, &request).memory, held[i].memory);
		charge_gpu(charging, entry, &held[i], memory);
		total += memory;
	}
	hold_at_least(
		timeline, entry, DIMENSION_UNASKED_GPU_MEM, total - entry_amount(timeline, entry, DIMENSION_GPU_MEM, 0));
}

/* A GPU, by its dimensions, that may be shown as more used than its shares add up to. */
typedef struct ShownGpu
{
	int share;
	int memory;
	int beyond_share; /* or NO_DIMENSION */
	Amount whole_share;
	Amount whole_memory;
	bool healthy;
} ShownGpu;

typedef struct ShownGpus
{
	ShownGpu *items;
	int count;
	int allocated;
} ShownGpus;

/* A GPU counts for no more than itself, and for all of itself once its memory is gone. */
static Amount
gpu_beyond_shares(const Sweep *sweep, Assumption assume)
{
	const Timeline *timeline = sweep->timeline;
	const ShownGpus *shown = timeline->taken_state;
	Amount beyond = 0;

	for (int i = 0; i < shown->count; i++)
	{
		const ShownGpu *gpu = &shown->items[i];
		Amount free = amount_max(gpu->whole_share - sum_of_loads(sweep->levels[gpu->share].load, assume), 0);

		if (!gpu->healthy && (timeline->failures == NULL || sweep->span.start >= timeline->failures->since))
			continue;
		if (sum_of_loads(sweep->levels[gpu->memory].load, assume) >= gpu->whole_memory)
			beyond += free;
		else if (gpu->beyond_share != NO_DIMENSION)
			beyond += amount_min(free, sum_of_loads(sweep->levels[gpu->beyond_share].load, assume));
	}
	return beyond;
}

/* A load takes the memory that it holds, asked for or not, and the greater of its share and its part of the memory. */
static Amount
taken_on_gpus(const Sweep *sweep, int dimension, Assumption assume)
{
	if (dimension == DIMENSION_GPU_MEM)
		return sum_of_loads(sweep->levels[DIMENSION_UNASKED_GPU_MEM].load, assume);
	return dimension == DIMENSION_GPU ? gpu_beyond_shares(sweep, assume) : 0;
}

/* An oversold GPU's memory can run out before its share does. */
static void
list_shown_gpus(const Charging *charging)
{
	Timeline *timeline = charging->timeline;
	ShownGpus *shown = allocate_zeroed(timeline->alloc, 1, sizeof(ShownGpus));

	for (int i = 0; i < charging->gpus->count; i++)
	{
		const Gpu *gpu = &charging->gpus->items[i];
		int beyond = charging->beyond_share == NULL ? NO_DIMENSION : charging->beyond_share[i];

		if (gpu->memory <= 0 || (beyond == NO_DIMENSION && gpu->share <= AMOUNT_ONE))
			continue;
		shown->items = array_reserve(timeline->alloc, shown->items, shown->count, &shown->allocated, sizeof(ShownGpu));
		shown->items[shown->count++] =
			(ShownGpu){gpu->share_dimension, gpu->memory_dimension, beyond, gpu->share, gpu->memory, gpu->healthy};
	}
	timeline->taken_beyond = taken_on_gpus;
	timeline->taken_state = shown;
}

static void
charge_entries(Charging *charging)
{
	Timeline *timeline = charging->timeline;
	const Gpu **gpu_of = gpus_by_dimension(timeline, charging->gpus);
	GpuHolding *held = allocate(timeline->alloc, 2 * charging->gpus->count, sizeof(GpuHolding));

	for (int i = 0; i < timeline->entry_count; i++)
	{
		Entry *entry = &timeline->entries[i];
		int count = entry->role == ROLE_LOAD ? list_gpus_held(timeline, entry, gpu_of, held) : 0;

		if (count > 0)
			charge_entry(charging, entry, held, count);
	}
	deallocate(timeline->alloc, held);
	deallocate(timeline->alloc, gpu_of);
}

static bool
any_memory_is_known(const Gpus *gpus)
{
	for (int i = 0; i < gpus->count; i++)
		if (gpus->items[i].memory != MEMORY_UNKNOWN)
			return true;
	return false;
}

bool
timeline_charge_memory(Timeline *timeline, const Gpus *gpus)
{
	Charging charging = {timeline, gpus, NULL, false};

	if (any_memory_is_known(gpus))
		charge_entries(&charging);
	list_shown_gpus(&charging);
	return charging.raised;
}

Amount
entry_gpu_beyond_share(const Timeline *timeline, const Entry *entry)
{
	const ShownGpus *shown = timeline->taken_state;
	Amount beyond = 0;

	for (int i = 0; shown != NULL && i < shown->count; i++)
		beyond += entry_amount(timeline, entry, shown->items[i].beyond_share, 0);
	return beyond;
}

Amount
entry_beyond_share_of(const Timeline *timeline, const Entry *entry, const Gpu *gpu)
{
	const ShownGpus *shown = timeline->taken_state;

	for (int i = 0; shown != NULL && i < shown->count; i++)
		if (shown->items[i].share == gpu->share_dimension)
			return entry_amount(timeline, entry, shown->items[i].beyond_share, 0);
	return 0;
}

static int
beyond_pins(Dimensions *dimensions)
{
	return dimensions_intern(dimensions, CLASS_PIN, MEMORY_BEYOND_PINS, (int) strlen(MEMORY_BEYOND_PINS));
}

/* Has the one a pin of a GPU that the other has not, or has more or less of? */
static bool
has_other_gpu_pin(const Timeline *versions, const Entry *one, const Entry *other)
{
	const Holding *holdings = entry_holdings(versions, one);

	for (int i = 0; i < one->count; i++)
		if (dimension_is_of_gpu(versions->dimensions, holdings[i].dimension) &&
			holdings[i].amount != entry_amount(versions, other, holdings[i].dimension, 0))
			return true;
	return false;
}

/* Asking for less can take more of one GPU's memory, as when the same gpu_mem lies on fewer GPUs. */
void
growth_add_changed_memory(const Timeline *versions, Growth *growth)
{
	const Entry *new = &versions->entries[0];
	const Entry *old = &versions->entries[1];

	if (entry_memory_asked(versions, new) == 0 && entry_amount(versions, new, DIMENSION_GPU, 0) == 0)
		return;
	if (entry_memory_asked(versions, new) != entry_memory_asked(versions, old) ||
		has_other_gpu_pin(versions, new, old) || has_other_gpu_pin(versions, old, new))
		growth_add(versions->alloc, growth, new->span, beyond_pins(versions->dimensions));
}

/* Nothing is placed on a failed GPU, so only pins can put the row there. */
static bool
may_be_on(const Timeline *versions, const Gpu *gpu)
{
	return gpu->healthy || entry_amount(versions, &versions->entries[0], gpu->share_dimension, 0) > 0 ||
		   entry_amount(versions, &versions->entries[0], gpu->memory_dimension, 0) > 0;
}

Growth
growth_with_memory(const Timeline *versions, const Growth *growth, const Gpus *gpus)
{
	Dimensions *dimensions = versions->dimensions;
	const Allocator *alloc = dimensions->alloc;
	Growth wider = growth_within(alloc, growth, SPAN_ALWAYS);
	int beyond = beyond_pins(dimensions);

	for (const GrowthPart *part = growth->parts; part < growth->parts + growth->count; part++)
	{
		alloc->check_cancel();
		for (const Gpu *gpu = gpus->items; gpu < gpus->items + gpus->count; gpu++)
			if ((part->dimension == gpu->share_dimension || (part->dimension == beyond && may_be_on(versions, gpu))) &&
				gpu->memory != MEMORY_UNKNOWN)
				growth_add(alloc, &wider, part->span, gpu->memory_dimension);
	}
	return wider;
}
