/*
 * resources.h
 *	  A map from dimension to amount, in the form that is stored on disk.
 *
 * The form is a version byte, then one entry per dimension in byte order of
 * the names (a prefix sorts first):
 *
 *	  1 byte	length of the name, 1 to 255
 *	  n bytes	the name, in the database's encoding
 *	  1 byte	width of the number, 0 to 13, plus RESOURCES_WHOLE if it counts
 *				units rather than millionths; the other bits are zero
 *	  w bytes	the number, least significant byte first
 *
 * A number is as narrow as it can be, and counts units whenever it is whole.
 * Names hold no ASCII capitals: they are folded on the way in and on lookup.
 */
#ifndef RESCHED_RESOURCES_H
#define RESCHED_RESOURCES_H

#include <stdbool.h>
#include <stdint.h>

#include "algo/value/allocator.h"
#include "algo/value/amount.h"

#define RESOURCES_VERSION 1
#define RESOURCES_WHOLE 0x80
#define RESOURCES_WIDTH_MASK 0x0f
#define RESOURCES_MAX_NAME 255
#define RESOURCES_MAX_DIMENSIONS 16384

/* A view of stored bytes, which it does not own.  A size of 0 is the empty map too. */
typedef struct Resources
{
	const uint8_t *bytes;
	size_t size;
} Resources;

#define NO_RESOURCES ((Resources){NULL, 0})

/* One dimension and its amount.  The name is not terminated. */
typedef struct Quantity
{
	const char *name;
	int length;
	Amount amount;
} Quantity;

typedef struct ResourcesReader
{
	const uint8_t *next;
	const uint8_t *end;
} ResourcesReader;

/* Collects quantities in any order.  Start from {.env = env}. */
typedef struct ResourcesBuilder
{
	const Allocator *alloc;
	Quantity *items;
	int count;
	int allocated;
} ResourcesBuilder;

typedef enum ResourcesStatus
{
	RESOURCES_OK,
	RESOURCES_BAD_NAME,
	RESOURCES_OUT_OF_RANGE,
	RESOURCES_TOO_MANY
} ResourcesStatus;

static inline ResourcesReader
resources_reader(Resources resources)
{
	if (resources.size == 0)
		return (ResourcesReader){NULL, NULL};
	return (ResourcesReader){resources.bytes + 1, resources.bytes + resources.size};
}

static inline bool
resources_next(ResourcesReader *reader, Quantity *quantity)
{
	const uint8_t *header;
	uint64_t high = 0;
	uint64_t low = 0;
	int width;

	if (reader->next == reader->end)
		return false;
	quantity->length = reader->next[0];
	quantity->name = (const char *) reader->next + 1;
	header = reader->next + 1 + quantity->length;
	width = *header & RESOURCES_WIDTH_MASK;

	/* Most numbers are narrow, and 64-bit arithmetic is much the faster. */
	for (int i = width; i > 8; i--)
		high = high << 8 | header[i];
	for (int i = width < 8 ? width : 8; i > 0; i--)
		low = low << 8 | header[i];
	quantity->amount = ((Amount) high << 64 | low) * ((*header & RESOURCES_WHOLE) ? AMOUNT_ONE : 1);
	reader->next = header + 1 + width;
	return true;
}

static inline bool
quantity_is(const Quantity *quantity, const char *name)
{
	return (size_t) quantity->length == strlen(name) && memcmp(quantity->name, name, strlen(name)) == 0;
}

static inline char
dimension_fold(char c)
{
	return c >= 'A' && c <= 'Z' ? (char) (c - 'A' + 'a') : c;
}

/*
 * Copies the name, folded.  Amounts added under one name add up; the total must
 * be in [0, AMOUNT_LIMIT).  A total or a name that cannot be stored leaves a
 * result that is safe to read and that resources_check refuses.
 */
extern void resources_add(ResourcesBuilder *builder, const char *name, int length, Amount amount);
extern Resources resources_finish(ResourcesBuilder *builder);

/* The same without a builder, for names that were read from other values.  It sorts the array. */
extern Resources resources_of(const Allocator *alloc, Quantity *items, int count);

/* A quantity whose name was added more than once, or NULL. */
extern const Quantity *resources_find_duplicate(ResourcesBuilder *builder);

/* Is a computed value fit to be stored?  If not, *culprit is the entry at fault. */
extern ResourcesStatus resources_check(Resources resources, Quantity *culprit);

/* The number of dimensions listed, zeros included. */
extern int resources_count(Resources resources);

/* An absent dimension is 0. */
extern Amount resources_amount(Resources resources, const char *name);
/* Is it '0', which as a quota means none of anything? */
extern bool resources_is_bare_zero(Resources resources);

extern bool resources_is_zero(Resources resources);
extern bool resources_equal(Resources a, Resources b);
extern bool resources_within(Resources part, Resources whole);

/* Unlike resources_equal(), this tells a dimension that is 0 from one that is absent. */
extern bool resources_are_same(Resources a, Resources b);

/* A total order: the first dimension in which the amounts differ decides. */
extern int resources_compare(Resources a, Resources b);

/* These list every dimension of either operand.  The excess of a over b is never below 0. */
extern Resources resources_sum(const Allocator *alloc, Resources a, Resources b);
extern Resources resources_excess(const Allocator *alloc, Resources a, Resources b);

/* Finds the first dimension in which the part is more than the whole, with the part's amount. */
extern bool resources_find_excess(Resources part, Resources whole, Quantity *culprit);

/* Is this one of the dimensions that count bytes: ram, storage, gpu_mem or gpu_mem_<model>? */
extern bool dimension_is_bytes(const char *name, int length);

#endif
