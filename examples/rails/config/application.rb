require "rails"
require "active_record/railtie"

module Hotel
  class Application < Rails::Application
    config.root = File.expand_path("..", __dir__)
    config.eager_load = false
    config.active_record.schema_format = :sql
  end
end
