#!/usr/bin/env bash
# Sourced by `test` and `bench`, from this folder. Sets $dotnet to a .NET 8 SDK, which it installs if there is none.
root=$(realpath ../..)

export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1 DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1
export DOTNET_GENERATE_ASPNET_CERTIFICATE=false DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
# The compiler lives for seconds, which is too short for these to pay.
export DOTNET_TieredPGO=0 DOTNET_gcServer=0

# Later versions fetch the reference assemblies of netstandard2.1 from NuGet.
is_usable() {
  [[ -x $1 && -d $(dirname "$(realpath "$1")")/packs/NETStandard.Library.Ref && $("$1" --version 2>/dev/null) == 8.* ]]
}

find_dotnet() {
  local prefix=$root/.tools/dotnet
  for dotnet in "${DOTNET_ROOT:-}/dotnet" "$(command -v dotnet || true)" "$prefix/lib/dotnet/dotnet"; do
    if is_usable "$dotnet"; then return; fi
  done
  "$root/scripts/provide" dotnet dotnet-sdk=8
  is_usable "$dotnet" || { echo "$(basename "$0"): $dotnet does not run" >&2; return 1; }
}

find_dotnet
DOTNET_ROOT=$(dirname "$(realpath "$dotnet")")
export DOTNET_ROOT
