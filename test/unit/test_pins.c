/*
 * test_pins.c
 *	  The names of pinned devices, and their lists.
 */
#include <limits.h>

#include "check.h"
#include "algo/value/pins.h"

static void
names_read_back(void)
{
	static const int ordinals[] = {0, 7, 10, INT_MAX};

	for (PinKind kind = PIN_CPU; kind <= PIN_NUMA_MEMORY; kind++)
		for (int i = 0; i < 4; i++)
		{
			char name[PIN_NAME_SIZE];
			int length = pin_name((Pin){kind, ordinals[i]}, name);
			Pin pin;

			CHECK_MSG(pin_parse(name, length, &pin) && pin.kind == kind && pin.ordinal == ordinals[i], "%s", name);
		}
}

static void
other_names_are_no_pins(void)
{
	static const char *const names[] = {"",
										"cpu",
										"cpu/",
										"cpu/03",
										"cpu/-1",
										"cpu/1x",
										"cpu/1/mem",
										"cpu/2147483648",
										"cpu/99999999999999999999999",
										"gpu/mem",
										"gpu//mem",
										"gpu/0/",
										"gpu/0/ram",
										"numa/0",
										"numa/ram",
										"xcpu/1"};
	Pin pin;

	for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++)
		CHECK_MSG(!pin_parse(names[i], (int) strlen(names[i]), &pin), "%s", names[i]);
}

static void
lists_are_in_numeric_order(void)
{
	static const int cpus[] = {10, 0, 1, 2, 3, 8, 11, INT_MAX};
	ResourcesBuilder builder = {.alloc = &test_allocator};
	Resources pins;

	for (int i = 0; i < 8; i++)
		pins_add(&builder, (Pin){PIN_CPU, cpus[i]}, AMOUNT_ONE / 2);
	pins_add(&builder, (Pin){PIN_CPU, 9}, 0);
	pins_add(&builder, (Pin){PIN_GPU, 10}, AMOUNT_ONE);
	pins_add(&builder, (Pin){PIN_GPU, 2}, AMOUNT_ONE);
	pins_add(&builder, (Pin){PIN_GPU_MEMORY, 2}, 5);
	pins_add(&builder, (Pin){PIN_GPU_MEMORY, 3}, 6);
	pins = resources_finish(&builder);

	CHECK_STR(pins_cpuset(&test_allocator, pins), "0-3,8,10-11,2147483647");
	CHECK_STR(pins_gpus(&test_allocator, pins), "2,3,10");
	CHECK_INT(pins_total(pins, PIN_CPU), 4 * AMOUNT_ONE);
	CHECK_INT(pins_total(pins, PIN_GPU), 2 * AMOUNT_ONE);
	CHECK_INT(pins_amount(pins, (Pin){PIN_GPU_MEMORY, 3}), 6);
	CHECK_INT(pins_amount(pins, (Pin){PIN_GPU, 3}), 0);
	CHECK_STR(pins_cpuset(&test_allocator, NO_RESOURCES), "");
	CHECK_STR(pins_gpus(&test_allocator, NO_RESOURCES), "");
}

int
main(void)
{
	RUN(names_read_back);
	RUN(other_names_are_no_pins);
	RUN(lists_are_in_numeric_order);
	return check_done();
}
