/*
 * test_resources.c
 *	  The stored and text forms of resources, and arithmetic on them.
 */
#include "check.h"
#include "algo/value/resources_text.h"

#define LENGTH(array) ((int) (sizeof(array) / sizeof((array)[0])))

/* In byte order. */
static const char *const names[] = {
	"\"", "1g.5gb", "a", "a b", "a,b=1", "cpu", "cpu/3", "e3", "gpu_mem_a100", "m", "ram", "\xC2\xA0"};

/* A value beside the same amounts in a plain array. */
typedef struct Sample
{
	Resources resources;
	Amount amounts[LENGTH(names)];
} Sample;

static Amount
random_amount(void)
{
	Amount wide = (Amount) ((((unsigned __int128) random_next() << 64) | random_next()) % (AMOUNT_LIMIT / 2));

	switch (random_below(3))
	{
		case 0:
			return random_below(3) * AMOUNT_ONE;
		case 1:
			return (random_below(1000) * AMOUNT_ONE) << random_below(64);
		default:
			return wide >> random_below(100);
	}
}

static Sample
random_sample(void)
{
	ResourcesBuilder builder = {.alloc = &test_allocator};
	int start = (int) random_below(LENGTH(names));
	Sample sample = {0};

	for (int step = 0; step < LENGTH(names); step++)
	{
		int i = (start + 5 * step) % LENGTH(names);

		if (random_below(4) > 0)
			continue;
		sample.amounts[i] = random_amount();
		resources_add(&builder, names[i], (int) strlen(names[i]), sample.amounts[i]);
	}
	sample.resources = resources_finish(&builder);
	return sample;
}

/* The copy has no terminator, so that a read past its end is caught. */
static bool
parse(const char *text, size_t length, Resources *resources)
{
	char *block = allocate(&test_allocator, length + 1, 1);
	TextError error;

	return resources_parse(&test_allocator, (Slice){memcpy(block + 1, text, length), length}, resources, &error);
}

static bool
reads_back(Resources resources)
{
	char *text = resources_format(&test_allocator, resources);
	Resources again;

	return CHECK_MSG(parse(text, strlen(text), &again) && again.size == resources.size &&
						 memcmp(again.bytes, resources.bytes, again.size) == 0,
					 "%s does not read back",
					 text);
}

static void
stored_bytes_are_fixed(void)
{
	static const char text[] = "ram=64Gi, gpu=0, cpu=1.5";
	static const char stored[] = "\1"
								 "\3cpu\x03\x60\xe3\x16"
								 "\3gpu\x80"
								 "\3ram\x85\0\0\0\0\x10";
	Resources resources;

	if (CHECK(parse(text, strlen(text), &resources)) && CHECK_INT(resources.size, sizeof(stored) - 1))
		CHECK(memcmp(resources.bytes, stored, resources.size) == 0);
}

static void
builder_folds_and_adds_up(void)
{
	ResourcesBuilder builder = {.alloc = &test_allocator};
	Resources resources;

	resources_add(&builder, "gpu_mem_A100", 12, 1024 * AMOUNT_ONE);
	resources_add(&builder, "cpu", 3, -AMOUNT_ONE);
	resources_add(&builder, "CPU", 3, 3 * AMOUNT_ONE);
	resources = resources_finish(&builder);
	CHECK_STR(resources_format(&test_allocator, resources), "cpu=2, gpu_mem_a100=1Ki");
	CHECK_INT(resources_amount(resources, "gpu_mem_A100"), 1024 * AMOUNT_ONE);
	CHECK_INT(resources_amount(resources, "gpu_mem"), 0);
}

static ResourcesStatus
status_of_entry(int name_length, Amount amount)
{
	ResourcesBuilder builder = {.alloc = &test_allocator};
	char name[RESOURCES_MAX_NAME + 1];
	Quantity culprit;

	resources_add(&builder, memset(name, 'x', sizeof(name)), name_length, amount);
	return resources_check(resources_finish(&builder), &culprit);
}

static void
what_cannot_be_stored_is_found(void)
{
	CHECK_INT(status_of_entry(RESOURCES_MAX_NAME, AMOUNT_LIMIT - 1), RESOURCES_OK);
	CHECK_INT(status_of_entry(RESOURCES_MAX_NAME + 1, 1), RESOURCES_BAD_NAME);
	CHECK_INT(status_of_entry(0, 1), RESOURCES_BAD_NAME);
	CHECK_INT(status_of_entry(1, AMOUNT_LIMIT), RESOURCES_OUT_OF_RANGE);
	CHECK_INT(status_of_entry(1, AMOUNT_LIMIT * 100000000), RESOURCES_OUT_OF_RANGE);
	CHECK_INT(status_of_entry(1, -1), RESOURCES_OUT_OF_RANGE);
}

static void
output_reads_back(void)
{
	for (int round = 0; round < 5000 && reads_back(random_sample().resources); round++)
		test_allocator_reset();
}

static bool
agrees_with_arrays(const Sample *a, const Sample *b)
{
	Resources sum = resources_sum(&test_allocator, a->resources, b->resources);
	Resources excess = resources_excess(&test_allocator, a->resources, b->resources);
	bool within = true;
	int order = 0;

	for (int i = 0; i < LENGTH(names); i++)
	{
		Amount difference = a->amounts[i] - b->amounts[i];

		if (!CHECK_INT(resources_amount(sum, names[i]), a->amounts[i] + b->amounts[i]) ||
			!CHECK_INT(resources_amount(excess, names[i]), amount_max(difference, 0)))
			return false;
		within &= difference <= 0;
		if (order == 0)
			order = (difference > 0) - (difference < 0);
	}
	return CHECK_INT(resources_compare(a->resources, b->resources), order) &&
		   CHECK_INT(resources_within(a->resources, b->resources), within) &&
		   CHECK_INT(resources_is_zero(excess), within) && reads_back(sum);
}

static void
arithmetic_agrees_with_arrays(void)
{
	for (int round = 0; round < 5000; round++)
	{
		Sample a = random_sample();
		Sample b = random_sample();

		if (!agrees_with_arrays(&a, &b))
			break;
		test_allocator_reset();
	}
}

static void
jumbled_text_is_refused_or_reads_back(void)
{
	static const char *const pieces[] = {"a=",
										 "b:1",
										 "ram=2",
										 "\"",
										 "\"x\"=",
										 "=",
										 ",",
										 " ",
										 "1",
										 "0",
										 ".",
										 "e",
										 "-",
										 "Gi",
										 "m",
										 "\xC2\xA0",
										 "\xE2\x80"};
	int accepted = 0;

	for (int round = 0; round < 50000; round++)
	{
		char text[64] = "";
		Resources resources;

		for (int64_t count = random_between(1, 7); count > 0; count--)
			strcat(text, pieces[random_below(LENGTH(pieces))]);
		if (parse(text, strlen(text), &resources))
		{
			accepted++;
			if (!reads_back(resources))
				break;
		}
		test_allocator_reset();
	}
	CHECK(accepted > 1000);
}

int
main(void)
{
	RUN(stored_bytes_are_fixed);
	RUN(builder_folds_and_adds_up);
	RUN(what_cannot_be_stored_is_found);
	RUN(output_reads_back);
	RUN(arithmetic_agrees_with_arrays);
	RUN(jumbled_text_is_refused_or_reads_back);
	return check_done();
}
