# Ruby loads this by RUBYOPT, for a command that may run minitest or test-unit. Each adapter waits for its runner.

require_relative "testfence_protocol"

module Testfence
  OPTION = %r{-r\S*/ruby/testfence_autorun\.rb}

  # Takes the adapter out of a variable that holds Ruby's options. If it was alone there, the user had no such variable.
  def self.restore_options(variables, name, unset: nil)
    options = variables[name].to_s.b
    if !options.match?(/\A#{OPTION}\z/)
      variables[name] = options.sub(/#{OPTION} | #{OPTION}\z/, "") if options.match?(OPTION)
    elsif unset
      variables[name] = unset
    else
      variables.delete(name)
    end
  end
end

Testfence.runner = "minitest or test-unit"
Testfence.attempt do
  Testfence.restore_options(ENV, "RUBYOPT")
  # Under `ruby -rbundler/setup`, Bundler came first, and has kept the variable in order to restore it for children.
  if defined?(Bundler::ORIGINAL_ENV)
    Testfence.restore_options(Bundler::ORIGINAL_ENV, "RUBYOPT")
    Testfence.restore_options(ENV, "BUNDLER_ORIG_RUBYOPT", unset: Bundler::EnvironmentPreserver::INTENTIONALLY_NIL)
  end
  Testfence.hide_from_coverage
  Testfence.say("ready/#{Testfence.runner}")

  # Other Rubies have no TracePoint for a single method.
  if RUBY_ENGINE == "ruby" && (RUBY_VERSION.split(".").map(&:to_i) <=> [2, 6]) >= 0
    require_relative "testfence_hooks"
    require_relative "testfence_minitest"
    require_relative "testfence_test_unit"
  end
end
