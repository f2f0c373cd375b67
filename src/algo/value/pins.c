/*
 * pins.c
 *	  The names by which a booking holds exact devices.
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "algo/value/pins.h"

/* An ordinal's ten digits and the separator before them. */
#define LIST_ITEM_SIZE 11

/* A pin's name is its ordinal between these two. */
typedef struct Spelling
{
	const char *prefix;
	const char *suffix;
} Spelling;

static const Spelling spellings[] = {
	[PIN_CPU] = {"cpu/", ""},
	[PIN_GPU] = {"gpu/", ""},
	[PIN_GPU_MEMORY] = {"gpu/", "/mem"},
	[PIN_NUMA_MEMORY] = {"numa/", "/ram"},
};

typedef struct Ordinals
{
	int *items;
	int count;
	int allocated;
} Ordinals;

static bool
parse_ordinal(const char *digits, int length, int *ordinal)
{
	int64_t number = 0;

	if (length > 1 && digits[0] == '0')
		return false;
	for (int i = 0; i < length; i++)
	{
		if (digits[i] < '0' || digits[i] > '9')
			return false;
		number = number * 10 + (digits[i] - '0');
		if (number > INT_MAX)
			return false;
	}
	*ordinal = (int) number;
	return true;
}

static inline bool
parse_as(PinKind kind, const char *name, int length, Pin *pin)
{
	const Spelling *spelling = &spellings[kind];
	int before = (int) strlen(spelling->prefix);
	int after = (int) strlen(spelling->suffix);

	if (length <= before + after || memcmp(name, spelling->prefix, before) != 0 ||
		memcmp(name + length - after, spelling->suffix, after) != 0 ||
		!parse_ordinal(name + before, length - before - after, &pin->ordinal))
		return false;
	pin->kind = kind;
	return true;
}

bool
pin_parse(const char *name, int length, Pin *pin)
{
	return parse_as(PIN_CPU, name, length, pin) || parse_as(PIN_GPU, name, length, pin) ||
		   parse_as(PIN_GPU_MEMORY, name, length, pin) || parse_as(PIN_NUMA_MEMORY, name, length, pin);
}

int
pin_name(Pin pin, char name[PIN_NAME_SIZE])
{
	char digits[LIST_ITEM_SIZE];
	unsigned int rest = (unsigned int) pin.ordinal;
	int count = 0;
	int length = 0;

	/* By hand, since snprintf would be most of the cost of reading a fleet's GPUs. */
	do
		digits[count++] = (char) ('0' + rest % 10);
	while ((rest /= 10) > 0);
	for (const char *letter = spellings[pin.kind].prefix; *letter != '\0'; letter++)
		name[length++] = *letter;
	while (count > 0)
		name[length++] = digits[--count];
	for (const char *letter = spellings[pin.kind].suffix; *letter != '\0'; letter++)
		name[length++] = *letter;
	name[length] = '\0';
	return length;
}

bool
name_counts_bytes(const char *name, int length)
{
	Pin pin;

	if (pin_parse(name, length, &pin))
		return pin.kind == PIN_GPU_MEMORY || pin.kind == PIN_NUMA_MEMORY;
	return dimension_is_bytes(name, length) ||
		   ((size_t) length == strlen(UNPINNED_GPU_MEM) && memcmp(name, UNPINNED_GPU_MEM, length) == 0);
}

void
pins_add(ResourcesBuilder *builder, Pin pin, Amount amount)
{
	char name[PIN_NAME_SIZE];
	int length = pin_name(pin, name);

	resources_add(builder, name, length, amount);
}

Amount
pins_amount(Resources pins, Pin pin)
{
	char name[PIN_NAME_SIZE];

	pin_name(pin, name);
	return resources_amount(pins, name);
}

Amount
pins_total(Resources pins, PinKind kind)
{
	ResourcesReader reader = resources_reader(pins);
	Quantity quantity;
	Amount total = 0;
	Pin pin;

	while (resources_next(&reader, &quantity))
		if (parse_as(kind, quantity.name, quantity.length, &pin))
			total += quantity.amount;
	return total;
}

static void
collect_ordinals(const Allocator *alloc, Resources pins, PinKind kind, Ordinals *held)
{
	ResourcesReader reader = resources_reader(pins);
	Quantity quantity;
	Pin pin;

	while (resources_next(&reader, &quantity))
	{
		if (quantity.amount == 0 || !parse_as(kind, quantity.name, quantity.length, &pin))
			continue;
		held->items = array_reserve(alloc, held->items, held->count, &held->allocated, sizeof(int));
		held->items[held->count++] = pin.ordinal;
	}
}

static int
compare_ordinals(const void *a, const void *b)
{
	return *(const int *) a - *(const int *) b;
}

/* Lists each ordinal once, ascending; with ranges, neighbours are joined as "0-3". */
static char *
format_ordinals(const Allocator *alloc, Ordinals held, bool ranges)
{
	char *text = allocate_zeroed(alloc, held.count + 1, LIST_ITEM_SIZE);
	char *end = text;
	int widest_step = ranges ? 1 : 0;

	if (held.count > 1)
		qsort(held.items, held.count, sizeof(int), compare_ordinals);
	for (int i = 0; i < held.count; i++)
	{
		int first = held.items[i];

		while (i + 1 < held.count && held.items[i + 1] - held.items[i] <= widest_step)
			i++;
		end += sprintf(end, "%s%d", end == text ? "" : ",", first);
		if (held.items[i] != first)
			end += sprintf(end, "-%d", held.items[i]);
	}
	return text;
}

char *
pins_cpuset(const Allocator *alloc, Resources pins)
{
	Ordinals held = {0};

	collect_ordinals(alloc, pins, PIN_CPU, &held);
	return format_ordinals(alloc, held, true);
}

char *
pins_gpus(const Allocator *alloc, Resources pins)
{
	Ordinals held = {0};

	collect_ordinals(alloc, pins, PIN_GPU, &held);
	collect_ordinals(alloc, pins, PIN_GPU_MEMORY, &held);
	return format_ordinals(alloc, held, false);
}
