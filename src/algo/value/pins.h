/*
 * pins.h
 *	  The names by which a booking holds exact devices.
 */
#ifndef RESCHED_PINS_H
#define RESCHED_PINS_H

#include "algo/value/resources.h"

typedef enum PinKind
{
	PIN_CPU,		/* cpu/3 */
	PIN_GPU,		/* gpu/0 */
	PIN_GPU_MEMORY, /* gpu/0/mem */
	PIN_NUMA_MEMORY /* numa/0/ram */
} PinKind;

#define PIN_KINDS (PIN_NUMA_MEMORY + 1)

typedef struct Pin
{
	PinKind kind;
	int ordinal;
} Pin;

#define PIN_NAME_SIZE 24

/* What stands for the gpu and gpu_mem of a booking that is pinned to no GPU.  No booking can have these as pins. */
#define UNPINNED_GPU "gpu/unpinned"
#define UNPINNED_GPU_MEM "gpu/unpinned/mem"

/* False if the name is no pin.  Each pin has one spelling, so "cpu/03" is none. */
extern bool pin_parse(const char *name, int length, Pin *pin);

/* For the guard's inner loops, where the name is known to be a pin's and pin_parse() would be slow. */
static inline bool
pin_is_of_gpu(const char *name)
{
	return name[0] == 'g';
}

static inline bool
pin_is_gpu_memory(const char *name, int length)
{
	return pin_is_of_gpu(name) && name[length - 1] == 'm';
}

/* Writes the terminated name, and returns its length. */
extern int pin_name(Pin pin, char name[PIN_NAME_SIZE]);

/* Is this a dimension, or a pin, that counts bytes? */
extern bool name_counts_bytes(const char *name, int length);

extern void pins_add(ResourcesBuilder *builder, Pin pin, Amount amount);
extern Amount pins_amount(Resources pins, Pin pin);
extern Amount pins_total(Resources pins, PinKind kind);

/* The CPUs held, as a Linux CPU list such as "0-3,8"; "" if there are none. */
extern char *pins_cpuset(const Allocator *alloc, Resources pins);

/* The GPUs of which a share or memory is held, such as "0,2"; "" if there are none. */
extern char *pins_gpus(const Allocator *alloc, Resources pins);

#endif
