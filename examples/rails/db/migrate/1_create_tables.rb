class CreateTables < ActiveRecord::Migration[6.1]
  def change
    create_table :room_types do |t|
      t.integer :rooms, null: false
    end
    create_table :reservations do |t|
      t.references :room_type, null: false, foreign_key: true
      t.date :check_in, :check_out, null: false
    end

    create_table :products do |t|
      t.integer :stock, null: false
    end
    create_table :orders do |t|
      t.date :starts, :ends, null: false
    end
    create_table :order_lines do |t|
      t.references :order, :product, null: false, foreign_key: true
      t.integer :quantity, null: false
    end
  end
end
