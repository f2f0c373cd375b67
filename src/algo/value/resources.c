/*
 * resources.c
 *	  Building, comparing and adding up resources in their stored form.
 */
#include <stdlib.h>

#include "algo/value/resources.h"
#include "algo/value/sort.h"

/* The two length bytes and the widest number. */
#define MAX_ENTRY_OVERHEAD (2 + 13)

typedef struct Writer
{
	const Allocator *alloc;
	uint8_t *bytes;
	size_t size;
	size_t allocated;
} Writer;

/* Walks two values side by side, in the order of their names. */
typedef struct Pairing
{
	ResourcesReader readers[2];
	Quantity heads[2];
	bool has_head[2];
} Pairing;

static inline int
compare_names(const Quantity *a, const Quantity *b)
{
	/* Names are short and differ early, so calling memcmp would cost more than it saves. */
	for (int i = 0; i < a->length && i < b->length; i++)
		if (a->name[i] != b->name[i])
			return (uint8_t) a->name[i] - (uint8_t) b->name[i];
	return a->length - b->length;
}

static int
compare_quantities(const void *a, const void *b)
{
	return compare_names(a, b);
}

static Writer
writer_begin(const Allocator *alloc)
{
	Writer writer = {.alloc = alloc, .size = 1, .allocated = 64};

	writer.bytes = allocate(alloc, writer.allocated, 1);
	writer.bytes[0] = RESOURCES_VERSION;
	return writer;
}

/* An amount out of range is written as AMOUNT_LIMIT, for resources_check to find. */
static void
write_entry(Writer *writer, Quantity quantity)
{
	Amount number = quantity.amount < 0 ? AMOUNT_LIMIT : amount_min(quantity.amount, AMOUNT_LIMIT);
	size_t needed = writer->size + (size_t) quantity.length + MAX_ENTRY_OVERHEAD;
	/* Dividing in 128 bits is a slow library call. */
	Amount units = number <= UINT64_MAX ? (uint64_t) number / (uint64_t) AMOUNT_ONE : number / AMOUNT_ONE;
	bool is_whole = units * AMOUNT_ONE == number;
	uint8_t *header;
	int width = 0;

	if (needed > writer->allocated)
	{
		writer->allocated = 2 * needed;
		writer->bytes = writer->alloc->resize(writer->bytes, writer->allocated);
	}
	writer->bytes[writer->size] = (uint8_t) quantity.length;
	header =
		(uint8_t *) memcpy(writer->bytes + writer->size + 1, quantity.name, (size_t) quantity.length) + quantity.length;
	for (number = is_whole ? units : number; number > 0; number >>= 8)
		header[++width] = (uint8_t) number;
	*header = (uint8_t) (width + (is_whole ? RESOURCES_WHOLE : 0));
	writer->size += (size_t) (2 + quantity.length + width);
}

void
resources_add(ResourcesBuilder *builder, const char *name, int length, Amount amount)
{
	char *copy;

	/* The empty name stands for one that cannot be stored, for resources_check to find. */
	if (length > RESOURCES_MAX_NAME)
		length = 0;
	copy = allocate(builder->alloc, (size_t) length + 1, 1);
	for (int i = 0; i < length; i++)
		copy[i] = dimension_fold(name[i]);
	builder->items =
		array_reserve(builder->alloc, builder->items, builder->count, &builder->allocated, sizeof(Quantity));
	builder->items[builder->count++] = (Quantity){copy, length, amount};
}

static void
sort_by_name(Quantity *items, int count)
{
	for (int i = 1; i < count; i++)
		if (compare_names(&items[i - 1], &items[i]) > 0)
		{
			qsort(items, (size_t) count, sizeof(Quantity), compare_quantities);
			return;
		}
}

const Quantity *
resources_find_duplicate(ResourcesBuilder *builder)
{
	sort_by_name(builder->items, builder->count);
	for (int i = 1; i < builder->count; i++)
		if (compare_names(&builder->items[i - 1], &builder->items[i]) == 0)
			return &builder->items[i];
	return NULL;
}

Resources
resources_of(const Allocator *alloc, Quantity *items, int count)
{
	Writer writer = writer_begin(alloc);

	sort_by_name(items, count);
	for (int i = 0; i < count;)
	{
		Quantity total = items[i++];

		while (i < count && compare_names(&total, &items[i]) == 0)
			total.amount += items[i++].amount;
		write_entry(&writer, total);
	}
	return (Resources){writer.bytes, writer.size};
}

Resources
resources_finish(ResourcesBuilder *builder)
{
	return resources_of(builder->alloc, builder->items, builder->count);
}

ResourcesStatus
resources_check(Resources resources, Quantity *culprit)
{
	ResourcesReader reader = resources_reader(resources);

	for (int count = 1; resources_next(&reader, culprit); count++)
	{
		if (culprit->length == 0)
			return RESOURCES_BAD_NAME;
		if (culprit->amount >= AMOUNT_LIMIT)
			return RESOURCES_OUT_OF_RANGE;
		if (count > RESOURCES_MAX_DIMENSIONS)
			return RESOURCES_TOO_MANY;
	}
	return RESOURCES_OK;
}

int
resources_count(Resources resources)
{
	ResourcesReader reader = resources_reader(resources);
	Quantity quantity;
	int count = 0;

	while (resources_next(&reader, &quantity))
		count++;
	return count;
}

static bool
matches_folded(const Quantity *quantity, const char *name)
{
	for (int i = 0; i < quantity->length; i++)
		if (quantity->name[i] != dimension_fold(name[i]))
			return false;
	return true;
}

Amount
resources_amount(Resources resources, const char *name)
{
	ResourcesReader reader = resources_reader(resources);
	size_t length = strlen(name);
	Quantity quantity;

	while (resources_next(&reader, &quantity))
		if ((size_t) quantity.length == length && matches_folded(&quantity, name))
			return quantity.amount;
	return 0;
}

static Pairing
pairing_begin(Resources a, Resources b)
{
	Pairing pairing = {.readers = {resources_reader(a), resources_reader(b)}};

	for (int side = 0; side < 2; side++)
		pairing.has_head[side] = resources_next(&pairing.readers[side], &pairing.heads[side]);
	return pairing;
}

static Amount
pairing_take(Pairing *pairing, int side)
{
	Amount amount = pairing->heads[side].amount;

	pairing->has_head[side] = resources_next(&pairing->readers[side], &pairing->heads[side]);
	return amount;
}

/* Gives the next dimension of either value, with the first's amount in *a and the second's in *b. */
static bool
pairing_next(Pairing *pairing, Quantity *a, Amount *b)
{
	int order;

	if (pairing->has_head[0] && pairing->has_head[1])
		order = compare_names(&pairing->heads[0], &pairing->heads[1]);
	else if (pairing->has_head[0] || pairing->has_head[1])
		order = pairing->has_head[0] ? -1 : 1;
	else
		return false;
	*a = pairing->heads[order <= 0 ? 0 : 1];
	a->amount = order <= 0 ? pairing_take(pairing, 0) : 0;
	*b = order >= 0 ? pairing_take(pairing, 1) : 0;
	return true;
}

int
resources_compare(Resources a, Resources b)
{
	Pairing pairing = pairing_begin(a, b);
	Quantity left;
	Amount right;

	while (pairing_next(&pairing, &left, &right))
		if (left.amount != right)
			return COMPARE(left.amount, right);
	return 0;
}

bool
resources_equal(Resources a, Resources b)
{
	return resources_compare(a, b) == 0;
}

bool
resources_is_bare_zero(Resources resources)
{
	ResourcesReader reader = resources_reader(resources);
	Quantity only;

	return resources_next(&reader, &only) && reader.next == reader.end && only.amount == 0 &&
		   quantity_is(&only, "units");
}

bool
resources_is_zero(Resources resources)
{
	return resources_equal(resources, NO_RESOURCES);
}

bool
resources_find_excess(Resources part, Resources whole, Quantity *culprit)
{
	Pairing pairing = pairing_begin(part, whole);
	Amount limit;

	while (pairing_next(&pairing, culprit, &limit))
		if (culprit->amount > limit)
			return true;
	return false;
}

bool
resources_are_same(Resources a, Resources b)
{
	return a.size == b.size && (a.size == 0 || memcmp(a.bytes, b.bytes, a.size) == 0);
}

bool
resources_within(Resources part, Resources whole)
{
	Quantity culprit;

	return !resources_find_excess(part, whole, &culprit);
}

static Resources
combine(const Allocator *alloc, Resources a, int sign, Resources b)
{
	Pairing pairing = pairing_begin(a, b);
	Writer writer = writer_begin(alloc);
	Quantity left;
	Amount right;

	while (pairing_next(&pairing, &left, &right))
	{
		left.amount = amount_max(left.amount + sign * right, 0);
		write_entry(&writer, left);
	}
	return (Resources){writer.bytes, writer.size};
}

Resources
resources_sum(const Allocator *alloc, Resources a, Resources b)
{
	return combine(alloc, a, 1, b);
}

Resources
resources_excess(const Allocator *alloc, Resources a, Resources b)
{
	return combine(alloc, a, -1, b);
}

bool
dimension_is_bytes(const char *name, int length)
{
	static const char model_prefix[] = "gpu_mem_";
	const size_t prefix_length = sizeof(model_prefix) - 1;
	Quantity dimension = {name, length, 0};

	if ((size_t) length > prefix_length && memcmp(name, model_prefix, prefix_length) == 0)
		return true;
	return quantity_is(&dimension, "ram") || quantity_is(&dimension, "storage") || quantity_is(&dimension, "gpu_mem");
}
