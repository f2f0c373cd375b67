/*
 * repin.c
 *	  Working on the pins that a booking has or brings.
 */
#include "algo/gpu/repin.h"

static bool
is_of_gpu(const Quantity *quantity, Pin *pin)
{
	return pin_parse(quantity->name, quantity->length, pin) && (pin->kind == PIN_GPU || pin->kind == PIN_GPU_MEMORY);
}

Resources
pins_select(const Allocator *alloc, Resources pins, bool of_gpus)
{
	ResourcesBuilder selected = {.alloc = alloc};
	ResourcesReader reader = resources_reader(pins);
	Quantity quantity;
	Pin pin;

	while (resources_next(&reader, &quantity))
		if (is_of_gpu(&quantity, &pin) == of_gpus)
			resources_add(&selected, quantity.name, quantity.length, quantity.amount);
	return selected.count == 0 ? NO_RESOURCES : resources_finish(&selected);
}

/* A GPU's two pins are neighbours in byte order. */
int
pins_gpu_count(Resources pins)
{
	ResourcesReader reader = resources_reader(pins);
	Quantity quantity;
	Pin pin;
	int last = -1;
	int count = 0;

	while (resources_next(&reader, &quantity))
	{
		if (quantity.amount > 0 && is_of_gpu(&quantity, &pin) && pin.ordinal != last)
		{
			last = pin.ordinal;
			count++;
		}
	}
	return count;
}

int
pins_common_cpus(Resources one, Resources other)
{
	ResourcesReader reader = resources_reader(one);
	Quantity quantity;
	Pin pin;
	int count = 0;

	while (resources_next(&reader, &quantity))
		count += quantity.amount > 0 && pin_parse(quantity.name, quantity.length, &pin) && pin.kind == PIN_CPU &&
				 pins_amount(other, pin) > 0;
	return count;
}

static int
count_memory_pins(Resources pins)
{
	ResourcesReader reader = resources_reader(pins);
	Quantity quantity;
	Pin pin;
	int count = 0;

	while (resources_next(&reader, &quantity))
		count += quantity.amount > 0 && is_of_gpu(&quantity, &pin) && pin.kind == PIN_GPU_MEMORY;
	return count;
}

static Amount
part_of(Amount amount, int count)
{
	return count == 0 ? 0 : (amount_max(amount, 0) + count - 1) / count;
}

/*
 * A GPU with no pin of memory answers for an even part, even if its memory is
 * unknown and it gets none.  The other GPUs make up whatever is then missing.
 */
Resources
pins_with_memory(const Allocator *alloc, Resources pins, const Gpus *gpus, Amount gpu_mem)
{
	int count = pins_gpu_count(pins);
	int pinned = count_memory_pins(pins);
	Amount even = part_of(gpu_mem, count);
	Amount missing = part_of(gpu_mem - even * (count - pinned) - pins_total(pins, PIN_GPU_MEMORY), pinned);
	ResourcesBuilder more = {.alloc = alloc};

	for (int i = 0; i < gpus->count; i++)
	{
		const Gpu *gpu = &gpus->items[i];
		Pin memory_pin = {PIN_GPU_MEMORY, gpu->ordinal};
		Amount memory = pins_amount(pins, memory_pin);
		GpuRequest request = {.share = pins_amount(pins, (Pin){PIN_GPU, gpu->ordinal})};

		if (gpu_mem > 0)
			request.memory = memory > 0 ? memory + missing : even;
		if ((request.share > 0 || memory > 0) && gpu_charge(gpu, &request).memory > memory)
			pins_add(&more, memory_pin, gpu_charge(gpu, &request).memory - memory);
	}
	return more.count == 0 ? pins : resources_sum(alloc, pins, resources_finish(&more));
}

Resources
pins_resize_cpus(const Allocator *alloc, Resources pins, Amount cpu, Amount ram)
{
	SortItem *cpus = allocate(alloc, resources_count(pins), sizeof(SortItem));
	ResourcesBuilder resized = {.alloc = alloc};
	ResourcesReader reader = resources_reader(pins);
	Quantity quantity;
	Pin pin;
	int count = 0;

	while (resources_next(&reader, &quantity))
	{
		if (quantity.amount == 0 || !pin_parse(quantity.name, quantity.length, &pin))
			continue;
		if (pin.kind == PIN_CPU)
			cpus[count++] = (SortItem){-(int64_t) amount_min(quantity.amount, INT64_MAX), pin.ordinal};
		else if (pin.kind == PIN_NUMA_MEMORY && ram > 0)
		{
			pins_add(&resized, pin, amount_min(quantity.amount, ram));
			ram -= amount_min(quantity.amount, ram);
		}
	}
	if (resized.count > 0)
		resized.items[0].amount += ram;

	sort_items(alloc, cpus, count);
	for (int i = 0; i < count && cpu > 0; i++)
	{
		pins_add(&resized, (Pin){PIN_CPU, (int) cpus[i].value}, amount_min(-cpus[i].key, cpu));
		cpu -= amount_min(-cpus[i].key, cpu);
	}
	if (count > 0 && cpu > 0)
		pins_add(&resized, (Pin){PIN_CPU, (int) cpus[0].value}, cpu);
	return resources_finish(&resized);
}

int
pins_shortfall(Resources pins, Dimensions *dimensions, const Headroom *room)
{
	ResourcesReader reader = resources_reader(pins);
	Quantity pin;

	while (resources_next(&reader, &pin))
	{
		int dimension = dimensions_intern(dimensions, CLASS_PIN, pin.name, pin.length);

		if (pin.amount > 0 && pin.amount > headroom_free(room, dimension))
			return dimension;
	}
	return NO_DIMENSION;
}

static int
count_common_gpus(Resources one, Resources other)
{
	ResourcesReader reader = resources_reader(one);
	Quantity quantity;
	Pin pin;
	int last = -1;
	int count = 0;

	while (resources_next(&reader, &quantity))
	{
		if (quantity.amount > 0 && is_of_gpu(&quantity, &pin) && pin.ordinal != last)
		{
			last = pin.ordinal;
			count += gpu_is_kept(&(Gpu){.ordinal = last}, &(GpuRequest){.keep = other});
		}
	}
	return count;
}

static bool
one_has_all(int (*count_common)(Resources, Resources), Resources one, Resources other)
{
	int common = count_common(one, other);

	return common == count_common(one, one) || common == count_common(other, other);
}

bool
pins_stay(Resources before, Resources after)
{
	return one_has_all(count_common_gpus, before, after) && one_has_all(pins_common_cpus, before, after);
}
