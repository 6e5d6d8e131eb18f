import type { Command } from 'commander';
import { addAccessCommands } from './access';
import { addBackupKeyCommand } from './backup-key';
import { addDevCommands } from './dev';
import { addDiscoverCommand } from './discover';
import { addDoctorCommand } from './doctor';
import { newFileProgram } from './file-program';
import { addFleetCommands } from './fleet';
import { addInspectionCommands } from './inspection';
import { addKubeconfigCommands } from './kubeconfig';
import { addOperationCommands } from './operations';
import { addServeCommand } from './serve';
import { addSimCommands } from './sim';
import { addSizesCommand } from './sizes';
import { addSteeringCommands } from './steering';
import { addVerifyCommand } from './verify';
import { addWorkerCommand } from './worker';

export function newProgram(): Command {
  const program = newFileProgram();
  addDiscoverCommand(program);
  addOperationCommands(program);
  addSteeringCommands(program);
  addFleetCommands(program);
  addInspectionCommands(program);
  addKubeconfigCommands(program);
  addAccessCommands(program);
  addVerifyCommand(program);
  addSizesCommand(program);
  addServeCommand(program);
  addWorkerCommand(program);
  addBackupKeyCommand(program);
  addDoctorCommand(program);
  addDevCommands(program);
  addSimCommands(program);
  return program;
}
