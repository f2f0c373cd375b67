// Books with node-postgres, is refused, and asks what is free.  The PG* variables name the database.

const { Client } = require("pg");

const starts = new Date("2130-03-01T09:00Z");
const ends = new Date("2130-03-01T17:00Z");

async function book(client, demand) {
  try {
    const { rows } = await client.query("SELECT * FROM resched.book(resched.span($1, $2), $3)", [starts, ends, demand]);
    console.log(`booked ${rows[0].demand} on ${rows[0].instance}, cards ${rows[0].gpus}`);
  } catch (error) {
    if (error.code !== "23P01") throw error;
    console.log(`refused: ${error.detail}`);
  }
}

async function main() {
  const client = new Client();
  await client.connect();
  try {
    // A demand is a string or an object.
    await book(client, "cpu=16, gpu=6");
    await book(client, { gpu: 4 });

    const question = "SELECT resched.available($1, resched.span($2, $3))::jsonb AS free";
    const { free } = (await client.query(question, ["kestrel", starts, ends])).rows[0];
    console.log(`free: ${free.cpu} cores, ${free.gpu} cards`);
  } finally {
    await client.end();
  }
}

main();
