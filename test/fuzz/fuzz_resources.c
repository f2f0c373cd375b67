/*
 * fuzz_resources.c
 *	  Text that is read can be stored and has one canonical form, also as pins.  A refusal points into the text.
 */
#include "fuzz.h"

#include "algo/value/pins.h"
#include "algo/value/resources_text.h"

static void
check_pins(Resources resources)
{
	ResourcesReader reader = resources_reader(resources);
	Quantity quantity;
	char name[PIN_NAME_SIZE];
	Pin pin;

	while (resources_next(&reader, &quantity))
		if (pin_parse(quantity.name, quantity.length, &pin))
			REQUIRE(pin_name(pin, name) == quantity.length && quantity_is(&quantity, name));
	REQUIRE(pins_cpuset(&test_allocator, resources) != NULL && pins_gpus(&test_allocator, resources) != NULL);
}

static void
check_canonical(Resources resources)
{
	const char *text = resources_format(&test_allocator, resources);
	Quantity culprit;
	Resources again;
	TextError error;

	REQUIRE(resources_check(resources, &culprit) == RESOURCES_OK);
	REQUIRE(resources_parse(&test_allocator, (Slice){text, strlen(text)}, &again, &error));
	REQUIRE(again.size == resources.size && memcmp(again.bytes, resources.bytes, again.size) == 0);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* The server passes no zero byte. */
	Slice text = {(const char *) data, strnlen((const char *) data, size)};
	Resources resources;
	TextError error;

	if (resources_parse(&test_allocator, text, &resources, &error))
	{
		check_canonical(resources);
		check_pins(resources);
	}
	else
	{
		/* Copying has ASan check the bounds. */
		terminated((const uint8_t *) error.found.start, error.found.length);
		terminated((const uint8_t *) error.dimension.start, error.dimension.length);
	}
	test_allocator_reset();
	return 0;
}
